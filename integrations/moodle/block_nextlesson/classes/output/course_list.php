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

namespace block_nextlesson\output;

use block_nextlesson\local\course_access;
use block_nextlesson\local\learner;
use block_nextlesson\local\service;
use core_course\external\course_summary_exporter;

/**
 * The block's content. Names, images and links are Moodle's own, and only the reasons are the service's.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class course_list implements \renderable, \templatable {
    /** How many dismissed courses are offered for undoing. */
    private const MAX_DISMISSED = 50;

    /** @var learner Whose list it is. */
    private learner $learner;

    /** Takes the current user. */
    public function __construct(learner $learner) {
        $this->learner = $learner;
    }

    /** The context of block_nextlesson/list. */
    public function export_for_template(\renderer_base $output): array {
        $courses = array_map(fn(array $each): array => self::card($each, $output), $this->learner->next_courses());
        $preferences = $this->learner->preferences();
        $dismissed = [];
        foreach (array_slice(array_reverse($preferences['dismissed']), 0, self::MAX_DISMISSED) as $item) {
            if ($course = course_access::visible(service::course_id($item))) {
                $dismissed[] = ['id' => $course->id, 'fullname' => self::name($course)];
            }
        }
        return [
            'courses' => $courses,
            'hascourses' => (bool) $courses,
            'canchange' => !learner::is_impersonated(),
            'interests' => $preferences['interests'],
            'dismissed' => $dismissed,
            'dismissedcount' => count($dismissed),
        ];
    }

    /** The context of core_course/coursecard. */
    private static function card(array $recommendation, \renderer_base $output): array {
        $course = $recommendation['course'];
        return [
            'id' => $course->id,
            'fullname' => self::name($course),
            'visible' => true,
            'viewurl' => course_get_url($course)->out(false),
            'courseimage' => course_summary_exporter::get_course_image($course) ?: $output->get_generated_image_for_id($course->id),
            'reason' => self::reason($recommendation),
        ];
    }

    /** Left out if it names a course that has been hidden since the last sync. */
    private static function reason(array $recommendation): string {
        foreach ([$recommendation['why']['item'], $recommendation['why']['value']] as $named) {
            if (($courseid = service::course_id($named)) && !course_access::visible($courseid)) {
                return '';
            }
        }
        return $recommendation['reason'];
    }

    /** As plain text, which the templates escape. */
    private static function name(\stdClass $course): string {
        $context = \context_course::instance($course->id);
        $html = format_string(get_course_display_name_for_list($course), true, ['context' => $context]);
        return html_entity_decode(strip_tags($html), ENT_QUOTES | ENT_HTML5);
    }
}
