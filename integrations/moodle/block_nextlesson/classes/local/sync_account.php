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
 * The account, role and token with which nextlesson reads the site.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class sync_account {
    /** The role's short name, the account's user name, and the service's short name. */
    private const NAME = 'nextlesson';

    /** What the sync needs. Moodle says what is hidden only to those who may change it, but the service only reads. */
    private const CAPABILITIES = [
        'moodle/category:manage',
        'moodle/category:viewhiddencategories',
        'moodle/cohort:view',
        'moodle/course:enrolreview',
        'moodle/course:update',
        'moodle/course:view',
        'moodle/course:viewhiddencourses',
        'moodle/course:viewhiddenuserfields',
        'moodle/course:viewparticipants',
        'moodle/course:viewsuspendedusers',
        'moodle/role:review',
        'moodle/site:accessallgroups',
        'moodle/site:viewfullnames',
        'moodle/user:viewalldetails',
        'moodle/user:viewdetails',
        'moodle/user:viewhiddendetails',
        'report/completion:view',
        'webservice/rest:use',
    ];

    /** The id of the account's token, or 0 if it has none. */
    public static function token_id(): int {
        global $DB;
        $conditions = ['userid' => (int) get_config('block_nextlesson', 'userid'), 'externalserviceid' => self::service()->id];
        return (int) $DB->get_field('external_tokens', 'MAX(id)', $conditions);
    }

    /** Turns on web services and REST, sets up the account, and replaces its token with one that does not expire. */
    public static function new_token(): string {
        global $DB;
        set_config('enablewebservices', 1);
        \core\plugininfo\webservice::enable_plugin('rest', 1);

        $system = \context_system::instance();
        $service = self::service();
        $authorisation = ['externalserviceid' => $service->id, 'userid' => self::user_id()];
        role_assign(self::role_id(), $authorisation['userid'], $system);
        if (!$DB->record_exists('external_services_users', $authorisation)) {
            $DB->insert_record('external_services_users', $authorisation + ['timecreated' => time()]);
        }
        $DB->delete_records('external_tokens', $authorisation);
        return \core_external\util::generate_token(EXTERNAL_TOKEN_PERMANENT, $service, $authorisation['userid'], $system);
    }

    /** The one in db/services.php. */
    private static function service(): \stdClass {
        global $DB;
        return $DB->get_record('external_services', ['component' => 'block_nextlesson'], '*', MUST_EXIST);
    }

    /** It is remembered by id, since anyone might have signed up under its name. It has no password, so no one can log in. */
    private static function user_id(): int {
        global $CFG, $DB;
        require_once($CFG->dirroot . '/user/lib.php');
        $id = (int) get_config('block_nextlesson', 'userid');
        if (!$DB->record_exists('user', ['id' => $id, 'deleted' => 0])) {
            $name = self::unused_name('user', 'username');
            $id = user_create_user([
                'username' => $name,
                'auth' => 'webservice',
                'password' => AUTH_PASSWORD_NOT_CACHED,
                'firstname' => 'nextlesson',
                'lastname' => 'sync',
                'email' => "$name@example.invalid",
                'emailstop' => 1,
                'confirmed' => 1,
                'policyagreed' => 1,
                'mnethostid' => $CFG->mnet_localhost_id,
            ], false);
            set_config('userid', $id, 'block_nextlesson');
        }
        // Moodle refuses the calls of an account that lacks a required profile field. Every type of field can hold a 1.
        foreach ($DB->get_records('user_info_field', ['required' => 1]) as $field) {
            if (!$DB->record_exists('user_info_data', ['userid' => $id, 'fieldid' => $field->id])) {
                $DB->insert_record('user_info_data', ['userid' => $id, 'fieldid' => $field->id, 'data' => '1']);
            }
        }
        return $id;
    }

    /** The role gets any capability that it lacks. */
    private static function role_id(): int {
        global $DB;
        $id = (int) get_config('block_nextlesson', 'roleid');
        if (!$DB->record_exists('role', ['id' => $id])) {
            $description = get_string('role_desc', 'block_nextlesson');
            $id = create_role('nextlesson sync', self::unused_name('role', 'shortname'), $description);
            set_role_contextlevels($id, [CONTEXT_SYSTEM]);
            set_config('roleid', $id, 'block_nextlesson');
        }
        foreach (self::CAPABILITIES as $capability) {
            assign_capability($capability, CAP_ALLOW, $id, \context_system::instance(), true);
        }
        return $id;
    }

    /** The plain name, with a number if it is taken. */
    private static function unused_name(string $table, string $field): string {
        global $DB;
        $name = self::NAME;
        for ($number = 2; $DB->record_exists($table, [$field => $name]); $number++) {
            $name = self::NAME . $number;
        }
        return $name;
    }
}
