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

namespace block_nextlesson\local;

/**
 * The service could not be reached, or refused a request. The message is for an administrator.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class service_exception extends \moodle_exception {
    /** The cause is the end of a string's name, after "error:". */
    public function __construct(string $cause, string $detail = '') {
        // The detail may name an internal address, and a student's browser receives the message.
        $isadmin = CLI_SCRIPT || has_capability('moodle/site:config', \context_system::instance());
        parent::__construct("error:$cause", 'block_nextlesson', '', $isadmin ? s($detail) : '-');
    }
}
