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

namespace block_nextlesson;

use block_nextlesson\local\event_queue;

/**
 * Queues what students do. An enrolment is seen when its role is assigned, since only the role tells students from staff.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class observer {
    /** The methods by which a student pays or applies, though someone else may confirm it. */
    private const REQUESTED = ['paypal', 'fee', 'stripepayment', 'coursepayment', 'apply', 'waitlist'];

    /** The student chose the course only if they enrolled themselves, paid or applied. */
    public static function role_assigned(\core\event\role_assigned $event): void {
        global $DB;
        if (!self::is_student_role($event)) {
            return;
        }
        $sql = 'SELECT ue.timecreated, ue.modifierid, e.enrol
                  FROM {user_enrolments} ue
                  JOIN {enrol} e ON e.id = ue.enrolid
                 WHERE e.courseid = ? AND ue.userid = ?
              ORDER BY ue.id DESC';
        if ($enrolment = $DB->get_record_sql($sql, [$event->courseid, $event->relateduserid], IGNORE_MULTIPLE)) {
            // Cohort sync and the like own the roles that they give, and may run in the student's own session.
            $isautomatic = !empty($event->other['component']);
            $isown = $enrolment->modifierid == $event->relateduserid && !\core\session\manager::is_loggedinas();
            $type = ($isown && !$isautomatic) || in_array($enrolment->enrol, self::REQUESTED) ? 'enrol' : 'assign';
            // A role that is given back on an old enrolment must come after the withdrawal that its removal was.
            $isnew = $event->timecreated - $enrolment->timecreated < MINSECS;
            event_queue::add($event->relateduserid, $event->courseid, $type, ($isnew ? $enrolment : $event)->timecreated);
        }
    }

    /** A student has left when their last student role in the course has gone. */
    public static function role_unassigned(\core\event\role_unassigned $event): void {
        if (self::is_student_role($event) && !self::is_student($event)) {
            event_queue::add($event->relateduserid, $event->courseid, 'withdraw', $event->timecreated);
        }
    }

    /** It has the event's time, as in the log and in xAPI, so the service knows them for one completion. */
    public static function course_completed(\core\event\course_completed $event): void {
        if (self::is_student($event)) {
            event_queue::add($event->relateduserid, $event->courseid, 'complete', $event->timecreated);
        }
    }

    /** A deleted user is erased from the service too. */
    public static function user_deleted(\core\event\user_deleted $event): void {
        event_queue::erase($event->objectid);
    }

    /** Whether the event is about a student's role in a course. */
    private static function is_student_role(\core\event\base $event): bool {
        return $event->contextlevel == CONTEXT_COURSE && isset(get_archetype_roles('student')[$event->objectid]);
    }

    /** Whether the event's user now has a student's role in its course. */
    private static function is_student(\core\event\base $event): bool {
        $roles = array_column(get_user_roles($event->get_context(), $event->relateduserid, false), 'roleid');
        return (bool) array_intersect($roles, array_keys(get_archetype_roles('student')));
    }
}
