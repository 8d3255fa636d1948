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
 * The block's settings, and its status page.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */

defined('MOODLE_INTERNAL') || die();

$ADMIN->add('blocksettings', new admin_externalpage(
    'block_nextlesson_status',
    new lang_string('status', 'block_nextlesson'),
    new moodle_url('/blocks/nextlesson/status.php'),
));

if ($ADMIN->fulltree) {
    $text = fn(string $name): array => [
        "block_nextlesson/$name",
        new lang_string("setting:$name", 'block_nextlesson'),
        new lang_string("setting:{$name}_desc", 'block_nextlesson'),
    ];
    $settings->add(new admin_setting_configtext(...$text('url'), ...['', PARAM_URL, 50]));
    $settings->add(new admin_setting_encryptedpassword(...$text('key')));
    $lengths = array_combine(range(1, 12), range(1, 12));
    $settings->add(new admin_setting_configselect(...$text('length'), ...[6, $lengths]));
}
