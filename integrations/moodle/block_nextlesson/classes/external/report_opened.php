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
use core_external\external_api;
use core_external\external_function_parameters;
use core_external\external_value;

/**
 * The current user followed a card's link.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class report_opened extends external_api {
    /** The course. */
    public static function execute_parameters(): external_function_parameters {
        return new external_function_parameters(['courseid' => new external_value(PARAM_INT, 'The course\'s id')]);
    }

    /** Tells the service. */
    public static function execute(int $courseid): void {
        self::validate_parameters(self::execute_parameters(), ['courseid' => $courseid]);
        self::validate_context(\context_system::instance());
        if (!learner::is_impersonated()) {
            (new learner())->report_opened($courseid);
        }
    }

    /** Nothing. */
    public static function execute_returns(): ?external_value {
        return null;
    }
}
