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
 * The HTTP API of nextlesson. A learner's id there is the user's id, and a course's is "course-" and its id.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class service {
    /** How long the Dashboard leaves the service alone after it did not answer, in seconds. */
    private const PAUSE = 30;

    /** @var int The time limit of each request, in seconds. */
    private int $timeout;

    /** Use one of the two functions below. */
    private function __construct(int $timeout) {
        $this->timeout = $timeout;
    }

    /** For cron and privacy requests, which can wait. */
    public static function for_task(): self {
        return new self(30);
    }

    /** For a student who is waiting. A slow service holds up neither their other requests nor the site's PHP workers. */
    public static function for_dashboard(): self {
        \core\session\manager::write_close();
        if (self::outage()->get('until') > time()) {
            throw new service_exception('paused');
        }
        return new self(4);
    }

    /** Whether the address and key are set. */
    public static function is_configured(): bool {
        return get_config('block_nextlesson', 'url') && get_config('block_nextlesson', 'key');
    }

    /** Throws unless the address and key work. No user has the id 0, and only a key that can do all else reads records. */
    public static function check(): void {
        (new self(10))->call('GET', 'learners', 0);
        self::outage()->delete('until');
    }

    /** A course's id in the service. */
    public static function item(int $courseid): string {
        return "course-$courseid";
    }

    /** Null for an item that is not one of Moodle's courses. */
    public static function course_id(?string $item): ?int {
        return preg_match('/^course-(\d{1,10})$/', $item ?? '', $found) ? (int) $found[1] : null;
    }

    /** Calls a route under /v1/, and returns the decoded reply. A user's id goes in the query string. */
    public function call(string $method, string $route, ?int $userid = null, ?array $body = null): array {
        global $CFG;
        require_once($CFG->libdir . '/filelib.php');
        if (!self::is_configured()) {
            throw new service_exception('unconfigured');
        }
        $url = rtrim(get_config('block_nextlesson', 'url'), '/') . "/v1/$route" . ($userid === null ? '' : "?learner=$userid");
        $curl = new \curl();
        if ($curl->get_security()->url_is_blocked($url)) {
            throw new service_exception('blocked');
        }
        $key = trim(\core\encryption::decrypt(get_config('block_nextlesson', 'key')));
        $curl->setHeader(["Authorization: Bearer $key", 'Content-Type: application/json']);
        $options = [
            'CURLOPT_CUSTOMREQUEST' => $method,
            'CURLOPT_TIMEOUT' => $this->timeout,
            'CURLOPT_FOLLOWLOCATION' => false, // The key goes to this address only.
            'CURLOPT_SSL_VERIFYPEER' => true, // Moodle's default is not to.
        ];
        $text = $body === null ? $curl->get($url, [], $options) : $curl->post($url, json_encode($body), $options);

        $status = $curl->get_errno() ? 0 : (int) ($curl->get_info()['http_code'] ?? 0);
        $reply = $status === 204 ? [] : json_decode((string) $text, true);
        if ($status === 0 || $status >= 500) {
            self::outage()->set('until', time() + self::PAUSE);
            throw new service_exception('away', $curl->error ?: "HTTP $status");
        }
        if ($status >= 300 || !is_array($reply)) {
            $cause = [401 => 'key', 403 => 'scope', 422 => 'refused'][$status] ?? 'reply';
            throw new service_exception(is_array($reply) ? $cause : 'reply', "HTTP $status " . ($reply['detail'] ?? ''));
        }
        return $reply;
    }

    /** Shared by all of the site's requests. */
    private static function outage(): \cache {
        return \cache::make('block_nextlesson', 'outage');
    }
}
