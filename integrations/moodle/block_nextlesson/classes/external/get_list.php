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

namespace block_nextlesson\external;

use block_nextlesson\local\learner;
use block_nextlesson\output\course_list;
use core_external\external_api;
use core_external\external_function_parameters;
use core_external\external_value;

/**
 * The current user's next courses.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class get_list extends external_api {
    /** It takes nothing, so no one can ask for another user's list. */
    public static function execute_parameters(): external_function_parameters {
        return new external_function_parameters([]);
    }

    /** Renders the list. */
    public static function execute(): string {
        global $CFG, $PAGE;
        require_once($CFG->dirroot . '/course/lib.php');
        self::validate_context(\context_system::instance());
        $output = $PAGE->get_renderer('core', null, RENDERER_TARGET_GENERAL);
        $list = new course_list(new learner());
        return $output->render_from_template('block_nextlesson/list', $list->export_for_template($output));
    }

    /** The block's content. */
    public static function execute_returns(): external_value {
        return new external_value(PARAM_RAW, 'HTML');
    }
}
