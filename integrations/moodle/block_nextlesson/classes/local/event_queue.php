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
 * Events and erasures wait in a table until the service has acknowledged them.
 *
 * The service stores an event once however often it comes, so two senders need no lock.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class event_queue {
    /** The table. */
    public const TABLE = 'block_nextlesson_queue';

    /** The type of a row that asks for its user's erasure. */
    private const ERASE = 'erase';

    /** Events in one request. */
    private const BATCH = 1000;

    /** Queues an event of one of the service's types. */
    public static function add(int $userid, int $courseid, string $type, int $time): void {
        global $DB;
        if (service::is_configured()) {
            $row = ['userid' => $userid, 'courseid' => $courseid, 'type' => $type, 'timehappened' => $time];
            $DB->insert_record(self::TABLE, $row);
            \core\task\manager::queue_adhoc_task(new \block_nextlesson\task\send_events(), true);
        }
    }

    /** Forgets the user's waiting events, and queues their erasure from the service. */
    public static function erase(int $userid): void {
        global $DB;
        $DB->delete_records(self::TABLE, ['userid' => $userid]);
        self::add($userid, 0, self::ERASE, time());
    }

    /** How many rows are waiting. */
    public static function length(): int {
        global $DB;
        return $DB->count_records(self::TABLE);
    }

    /** Sends everyone's rows, or one user's. What is not acknowledged stays. */
    public static function send(service $service, ?int $userid = null): void {
        global $DB;
        while ($rows = $DB->get_records(self::TABLE, $userid ? ['userid' => $userid] : [], 'id', '*', 0, self::BATCH)) {
            $events = [];
            foreach ($rows as $row) {
                if ($row->type === self::ERASE) {
                    $service->call('DELETE', 'learners', $row->userid);
                    $DB->delete_records(self::TABLE, ['id' => $row->id]);
                    continue;
                }
                $event = [
                    'learner' => $row->userid,
                    'item' => service::item($row->courseid),
                    'type' => $row->type,
                    'time' => gmdate('c', $row->timehappened),
                ];
                $events[implode(' ', $event)] = $event; // In one batch, the service would take a copy for a real repeat.
            }
            if ($events) {
                $service->call('POST', 'events', null, array_values($events));
            }
            $DB->delete_records_list(self::TABLE, 'id', array_keys($rows));
        }
    }

    /** For a task. It does not throw, because Moodle would then put off the next try, for up to a day. */
    public static function try_to_send(?int $userid = null): void {
        try {
            self::send(service::for_task(), $userid);
        } catch (service_exception $exception) {
            mtrace($exception->getMessage() . ' ' . get_string('waiting', 'block_nextlesson', self::length()));
        }
    }
}
