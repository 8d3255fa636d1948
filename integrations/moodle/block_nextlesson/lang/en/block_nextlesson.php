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
 * English strings.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */

defined('MOODLE_INTERNAL') || die();

$string['cachedef_outage'] = 'Whether nextlesson has just failed to answer';
$string['connected'] = 'The block reaches nextlesson, and its key works.';
$string['dismiss'] = 'Not interested';
$string['dismissed'] = 'Not interested ({$a})';
$string['error:away'] = 'nextlesson did not answer: {$a}.';
$string['error:blocked'] = 'Moodle does not let itself call nextlesson\'s address, or cannot look up its name. Check the cURL blocked hosts list and the cURL allowed ports list, under Site administration > General > Security > HTTP security.';
$string['error:impersonated'] = 'You cannot change a user\'s preferences while you are logged in as them.';
$string['error:key'] = 'nextlesson does not know this key, or it has been revoked. Make another under Connections in its console.';
$string['error:paused'] = 'nextlesson did not answer a moment ago.';
$string['error:refused'] = 'nextlesson refused the request: {$a}';
$string['error:reply'] = 'The reply is not one that nextlesson 0.2 or later would give. Check the address. It was: {$a}';
$string['error:scope'] = 'This key cannot do what the block needs. Under Connections in nextlesson\'s console, choose "Make a key for the block".';
$string['error:unconfigured'] = 'The address and key of nextlesson have not been set.';
$string['interests'] = 'What would you like to learn?';
$string['interests_hint'] = 'A few topics, separated by commas';
$string['maketoken'] = 'Make the token';
$string['nextlesson:myaddinstance'] = 'Add the nextlesson block to the Dashboard';
$string['nextlesson:view'] = 'See one\'s own recommended courses';
$string['nothing'] = 'There is nothing new to suggest just now.';
$string['pluginname'] = 'nextlesson';
$string['privacy:metadata:attributes'] = 'The user\'s cohorts, and profile fields about work or study. Never their name or email address.';
$string['privacy:metadata:courseid'] = 'The course.';
$string['privacy:metadata:events'] = 'The user\'s enrolments and course completions, with their dates.';
$string['privacy:metadata:preferences'] = 'The interests that the user has typed, and the courses that they are not interested in.';
$string['privacy:metadata:queue'] = 'Events that have not reached nextlesson yet.';
$string['privacy:metadata:service'] = 'nextlesson, a service that this site\'s administrator has chosen, recommends courses from this data.';
$string['privacy:metadata:shown'] = 'Which courses were recommended to the user, and which of them they opened.';
$string['privacy:metadata:timehappened'] = 'When it happened.';
$string['privacy:metadata:type'] = 'Whether the user joined, completed or left the course.';
$string['privacy:metadata:userid'] = 'The user\'s ID.';
$string['reasonlanguage'] = 'en';
$string['replacetoken'] = 'Replace the token';
$string['replacetoken_desc'] = 'There is a token already. If you replace it, the sync stops until you give nextlesson the new one.';
$string['restore'] = 'Suggest again';
$string['retryevents'] = 'Send waiting events to nextlesson';
$string['role_desc'] = 'Lets nextlesson read courses, cohorts, enrolments and completions.';
$string['save'] = 'Update my list';
$string['setting:key'] = 'Key';
$string['setting:key_desc'] = 'Under Connections in nextlesson\'s console, choose "Make a key for the block".';
$string['setting:length'] = 'Courses to show';
$string['setting:length_desc'] = 'The block shows fewer only if there are no more to suggest.';
$string['setting:url'] = 'Address of nextlesson';
$string['setting:url_desc'] = 'Such as https://next.example.org. After saving, open Site administration > Plugins > Blocks > nextlesson status and token.';
$string['siteaddress'] = 'This site\'s address';
$string['status'] = 'nextlesson status and token';
$string['title'] = 'Next for you';
$string['token'] = 'Token for the sync';
$string['token_copy'] = 'Paste these under Connections in nextlesson\'s console. The token is not shown again.';
$string['token_desc'] = 'nextlesson reads courses, cohorts, enrolments and completions with a token. The button turns on web services and the REST protocol, and makes an account that can call only the functions of the service "nextlesson". The token does not expire.';
$string['unavailable'] = 'Your suggestions are not available just now.';
$string['waiting'] = 'Events waiting to be sent: {$a}.';
