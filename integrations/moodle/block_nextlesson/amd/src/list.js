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
 * Loads the list after the page, and sends what the student does with it.
 *
 * @module     block_nextlesson/list
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */
define(['core/ajax', 'core/config'], function(Ajax, Config) {
    const call = (name, args = {}) => Ajax.call([{methodname: `block_nextlesson_${name}`, args}])[0];

    // A beacon is still sent when the page is left, so the link need not wait for it.
    const reportOpened = (courseid) => navigator.sendBeacon(
        `${Config.wwwroot}/lib/ajax/service.php?sesskey=${Config.sesskey}`,
        JSON.stringify([{index: 0, methodname: 'block_nextlesson_report_opened', args: {courseid}}])
    );

    const init = (root) => {
        const list = root.querySelector('[data-region="list"]');
        const unavailable = root.querySelector('[data-region="unavailable"]');

        const refresh = async(change) => {
            list.setAttribute('aria-busy', 'true');
            try {
                if (change) {
                    await call('change_preference', change);
                }
                list.innerHTML = await call('get_list');
                unavailable.hidden = true;
                if (change) {
                    list.focus({preventScroll: true});
                }
            } catch (error) {
                unavailable.hidden = false;
                if (!change) {
                    list.replaceChildren();
                }
            }
            list.setAttribute('aria-busy', 'false');
        };

        // Changes take turns, since each reads the preferences before it writes them.
        let latest = refresh();
        const change = (action, value) => {
            latest = latest.then(() => refresh({action, value}));
        };

        list.addEventListener('submit', (event) => {
            event.preventDefault();
            change('interests', event.target.elements.interests.value);
        });
        list.addEventListener('click', (event) => {
            const button = event.target.closest('button[data-action]');
            if (button) {
                change(button.dataset.action, button.value);
            }
        });
        ['click', 'auxclick'].forEach((type) => list.addEventListener(type, (event) => {
            const card = event.target.closest('a')?.closest('[data-course-id]');
            if (card && event.button < 2) {
                reportOpened(Number(card.dataset.courseId));
            }
        }));
    };

    return {init};
});
