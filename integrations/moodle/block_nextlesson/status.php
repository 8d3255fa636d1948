<?php
// This file is part of Moodle - https://moodle.org/
//
// Moodle is free software: you can redistribute it and/or modify
// it under the terms of the GNU General Public License as published by
// the Free Software Foundation, either version 3 of the License, or
// (at your option) any later version.
//
// Moodle is distributed in the hope that it will be useful,
// but WITHOUT ANY WARRANTY; without even the implied warranty of
// MERCHANTABILITY or FITNESS FOR A PARTICULAR PURPOSE.  See the
// GNU General Public License for more details.
//
// You should have received a copy of the GNU General Public License
// along with Moodle.  If not, see <https://www.gnu.org/licenses/>.

/**
 * Says whether the block reaches the service, and makes the token for the sync.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */

use block_nextlesson\local\event_queue;
use block_nextlesson\local\service;
use block_nextlesson\local\service_exception;
use block_nextlesson\local\sync_account;

require(__DIR__ . '/../../config.php');
require_once($CFG->libdir . '/adminlib.php');

admin_externalpage_setup('block_nextlesson_status');

$token = null;
if (data_submitted()) {
    require_sesskey();
    // A reload sends the form again, and must not replace the token that was just copied.
    if (required_param('replaces', PARAM_INT) !== sync_account::token_id()) {
        redirect($PAGE->url);
    }
    $token = sync_account::new_token();
}

$problem = null;
try {
    service::check();
} catch (service_exception $exception) {
    $problem = $exception->getMessage();
}

echo $OUTPUT->header();
echo $OUTPUT->render_from_template('block_nextlesson/status', [
    'problem' => $problem,
    'settingsurl' => (new moodle_url('/admin/settings.php', ['section' => 'blocksettingnextlesson']))->out(false),
    'waiting' => event_queue::length(),
    'site' => $CFG->wwwroot,
    'token' => $token,
    'tokenid' => sync_account::token_id(),
    'sesskey' => sesskey(),
]);
echo $OUTPUT->footer();
