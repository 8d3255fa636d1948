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
 * The functions behind the block's buttons, and the ready-made service for nextlesson's sync.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */

defined('MOODLE_INTERNAL') || die();

$functions = [
    'block_nextlesson_get_list' => [
        'classname' => \block_nextlesson\external\get_list::class,
        'description' => 'Get the current user\'s next courses.',
        'type' => 'read',
        'ajax' => true,
        'capabilities' => 'block/nextlesson:view',
    ],
    'block_nextlesson_change_preference' => [
        'classname' => \block_nextlesson\external\change_preference::class,
        'description' => 'Dismiss a course, take that back, or set the current user\'s interests.',
        'type' => 'write',
        'ajax' => true,
        'capabilities' => 'block/nextlesson:view',
    ],
    'block_nextlesson_report_opened' => [
        'classname' => \block_nextlesson\external\report_opened::class,
        'description' => 'Report that the current user opened a recommended course.',
        'type' => 'write',
        'ajax' => true,
        'capabilities' => 'block/nextlesson:view',
    ],
];

$services = [
    'nextlesson' => [
        'shortname' => 'nextlesson',
        'enabled' => 1,
        'restrictedusers' => 1,
        'functions' => [
            'core_cohort_get_cohort_members',
            'core_cohort_get_cohorts',
            'core_completion_get_course_completion_status',
            'core_course_get_categories',
            'core_course_get_contents',
            'core_course_get_courses',
            'core_course_get_courses_by_field',
            'core_course_search_courses',
            'core_enrol_get_course_enrolment_methods',
            'core_enrol_get_enrolled_users',
            'core_get_user_dates',
            'core_table_get_dynamic_table_content',
            'core_tag_get_tag_cloud',
            'core_tag_get_tagindex_per_area',
            'core_user_get_users',
            'core_webservice_get_site_info',
            'enrol_self_get_instance_info',
            'tool_mobile_call_external_functions',
        ],
    ],
];
