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

namespace block_nextlesson\privacy;

use block_nextlesson\local\event_queue;
use block_nextlesson\local\service;
use core_privacy\local\metadata\collection;
use core_privacy\local\request\approved_contextlist;
use core_privacy\local\request\approved_userlist;
use core_privacy\local\request\contextlist;
use core_privacy\local\request\userlist;
use core_privacy\local\request\writer;

/**
 * Exports and erases what the service and the queue hold on a user. All of it belongs to the user's own context.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class provider implements
    \core_privacy\local\metadata\provider,
    \core_privacy\local\request\core_userlist_provider,
    \core_privacy\local\request\plugin\provider {
    /** Describes the queue and the service. */
    public static function get_metadata(collection $collection): collection {
        $described = fn(string ...$names): array => array_combine($names, preg_filter('/^/', 'privacy:metadata:', $names));
        $collection->add_database_table(
            event_queue::TABLE,
            $described('userid', 'courseid', 'type', 'timehappened'),
            'privacy:metadata:queue',
        );
        return $collection->add_external_location_link(
            'nextlesson',
            $described('userid', 'events', 'attributes', 'preferences', 'shown'),
            'privacy:metadata:service',
        );
    }

    /** The service may know any user, and is not asked here, so that an outage cannot make a request skip it. */
    public static function get_contexts_for_userid(int $userid): contextlist {
        $contexts = new contextlist();
        return service::is_configured() ? $contexts->add_user_context($userid) : $contexts;
    }

    /** A user's context holds that user. */
    public static function get_users_in_context(userlist $userlist): void {
        if ($userlist->get_context() instanceof \context_user) {
            $userlist->add_user($userlist->get_context()->instanceid);
        }
    }

    /** If the service is away this throws, and Moodle tells the privacy officer that the export is incomplete. */
    public static function export_user_data(approved_contextlist $contextlist): void {
        $userid = $contextlist->get_user()->id;
        foreach ($contextlist->get_contexts() as $context) {
            if (self::is_own($context, $userid)) {
                $service = service::for_task();
                event_queue::send($service, $userid);
                $record = (object) $service->call('GET', 'learners', $userid);
                writer::with_context($context)->export_data([get_string('pluginname', 'block_nextlesson')], $record);
            }
        }
    }

    /** For a context that has expired. */
    public static function delete_data_for_all_users_in_context(\context $context): void {
        if ($context instanceof \context_user) {
            self::erase($context->instanceid);
        }
    }

    /** For a user's request. */
    public static function delete_data_for_user(approved_contextlist $contextlist): void {
        foreach ($contextlist->get_contexts() as $context) {
            if (self::is_own($context, $contextlist->get_user()->id)) {
                self::erase($context->instanceid);
            }
        }
    }

    /** For some users of one context. */
    public static function delete_data_for_users(approved_userlist $userlist): void {
        foreach ($userlist->get_userids() as $userid) {
            if (self::is_own($userlist->get_context(), $userid)) {
                self::erase($userid);
            }
        }
    }

    /** At once if the service answers, and otherwise from the queue. */
    private static function erase(int $userid): void {
        event_queue::erase($userid);
        event_queue::try_to_send($userid);
    }

    /** Whether this is the user's own context. */
    private static function is_own(\context $context, int $userid): bool {
        return $context instanceof \context_user && $context->instanceid == $userid;
    }
}
