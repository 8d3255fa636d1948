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
 * The Dashboard's block. It is a placeholder that fills itself after the page has loaded.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
class block_nextlesson extends block_base {
    /** Sets the title. */
    public function init(): void {
        $this->title = get_string('title', 'block_nextlesson');
    }

    /** Empty content hides the block. */
    public function get_content(): stdClass {
        if ($this->content !== null) {
            return $this->content;
        }
        $this->content = (object) ['text' => '', 'footer' => ''];
        // "My courses" has the same page type as the Dashboard.
        $iswanted = $this->page->pagelayout === 'mydashboard' && \block_nextlesson\local\service::is_configured();
        if ($iswanted && has_capability('block/nextlesson:view', context_system::instance()) && !isguestuser()) {
            $renderer = $this->page->get_renderer('core');
            $this->content->text = $renderer->render_from_template('block_nextlesson/placeholder', []);
        }
        return $this->content;
    }

    /** Only the Dashboard. */
    public function applicable_formats(): array {
        return ['my' => true];
    }

    /** It has settings.php. */
    public function has_config(): bool {
        return true;
    }
}
