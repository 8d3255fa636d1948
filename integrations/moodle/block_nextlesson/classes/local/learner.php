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
 * The current user's list and preferences in the service.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class learner {
    /** The longest list that the service gives. */
    private const MAX_CANDIDATES = 1000;

    /** @var service The connection. */
    private service $service;

    /** @var int The user's id. */
    private int $id;

    /** Call it after the context has been validated. */
    public function __construct() {
        global $USER;
        require_capability('block/nextlesson:view', \context_system::instance());
        if (isguestuser()) {
            throw new \moodle_exception('noguest');
        }
        $this->id = $USER->id;
        $this->service = service::for_dashboard();
    }

    /** Someone who is logged in as the user sees their list, but changes and counts nothing. */
    public static function is_impersonated(): bool {
        return \core\session\manager::is_loggedinas();
    }

    /** The service's recommendations among the courses that Moodle lets the user join, each with its `course`. */
    public function next_courses(): array {
        event_queue::send($this->service, $this->id);
        $length = (int) get_config('block_nextlesson', 'length');
        $courses = $this->joinable_candidates($length);
        if (!$courses) {
            return [];
        }
        // Asking again leaves the order to the service, and counts as shown only what is shown.
        $list = $this->recommend(['k' => $length, 'only' => array_keys($courses), 'shown' => !self::is_impersonated()]);
        $list = array_filter($list, fn(array $each): bool => isset($courses[$each['item']]));
        return array_map(fn(array $each): array => $each + ['course' => $courses[$each['item']]], array_values($list));
    }

    /** With `interests` and `dismissed`. */
    public function preferences(): array {
        return $this->service->call('GET', 'preferences', $this->id);
    }

    /** Keeps a course off the user's lists, or lets it back. */
    public function set_dismissed(int $courseid, bool $isdismissed): void {
        $item = service::item($courseid);
        $others = array_diff($this->preferences()['dismissed'], [$item]);
        $this->service->call('PUT', 'preferences', $this->id, ['dismissed' => [...$others, ...($isdismissed ? [$item] : [])]]);
    }

    /** A few topics, in the user's own words. */
    public function set_interests(string $interests): void {
        $this->service->call('PUT', 'preferences', $this->id, ['interests' => $interests]);
    }

    /** For the service's Impact page. */
    public function report_opened(int $courseid): void {
        $this->service->call('POST', 'opened', null, ['learner' => $this->id, 'item' => service::item($courseid)]);
    }

    /** Courses by item. Longer lists are asked for until enough courses pass Moodle's check, or there are no more. */
    private function joinable_candidates(int $wanted): array {
        $checked = [];
        $count = $wanted;
        do {
            $count = min($count * 3, self::MAX_CANDIDATES);
            $items = array_column($this->recommend(['k' => $count]), 'item');
            foreach (array_diff($items, array_keys($checked)) as $item) {
                $checked[$item] = course_access::joinable(service::course_id($item));
            }
            $joinable = array_filter($checked);
        } while (count($joinable) < $wanted && count($items) === $count && $count < self::MAX_CANDIDATES);
        return $joinable;
    }

    /** One list. */
    private function recommend(array $request): array {
        $request += ['learner' => $this->id, 'language' => get_string('reasonlanguage', 'block_nextlesson')];
        return $this->service->call('POST', 'recommendations', null, $request)['items'];
    }
}
