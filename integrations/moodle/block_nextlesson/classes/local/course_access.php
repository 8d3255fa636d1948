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
 * Asks Moodle what the current user can see and join.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class course_access {
    /** The course, if it is on show to this user. One that only staff can see is not. */
    public static function visible(?int $courseid): ?\stdClass {
        global $DB;
        $course = $courseid ? $DB->get_record('course', ['id' => $courseid, 'visible' => 1]) : null;
        if (!$course || !$course->category || !\core_course_category::can_view_course_info($course)) {
            return null;
        }
        $category = \core_course_category::get($course->category, IGNORE_MISSING);
        return $category && $category->visible ? $course : null;
    }

    /** The course, if this user is not in it and can enrol themselves now, without an enrolment key. */
    public static function joinable(?int $courseid): ?\stdClass {
        $course = self::visible($courseid);
        if (!$course || is_enrolled(\context_course::instance($course->id))) {
            return null;
        }
        foreach (enrol_get_instances($course->id, true) as $instance) {
            if ((string) $instance->password === '' && enrol_get_plugin($instance->enrol)->can_self_enrol($instance) === true) {
                return $course;
            }
        }
        return null;
    }
}
