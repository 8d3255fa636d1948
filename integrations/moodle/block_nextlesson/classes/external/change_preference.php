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
 * "Not interested", its undoing, and interests.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class change_preference extends external_api {
    /** An action and its value. */
    public static function execute_parameters(): external_function_parameters {
        return new external_function_parameters([
            'action' => new external_value(PARAM_ALPHA, 'dismiss, restore or interests'),
            'value' => new external_value(PARAM_RAW, 'A course\'s id, or the interests'),
        ]);
    }

    /** Saves the change in the service. */
    public static function execute(string $action, string $value): void {
        self::validate_parameters(self::execute_parameters(), ['action' => $action, 'value' => $value]);
        self::validate_context(\context_system::instance());
        if (learner::is_impersonated()) {
            throw new \moodle_exception('error:impersonated', 'block_nextlesson');
        }
        $learner = new learner();
        match ($action) {
            'dismiss', 'restore' => $learner->set_dismissed((int) $value, $action === 'dismiss'),
            'interests' => $learner->set_interests($value),
            default => throw new \invalid_parameter_exception('The action is dismiss, restore or interests.'),
        };
    }

    /** Nothing. */
    public static function execute_returns(): ?external_value {
        return null;
    }
}
