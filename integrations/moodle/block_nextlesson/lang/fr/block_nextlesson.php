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
 * What a student reads, in French.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */

defined('MOODLE_INTERNAL') || die();

$string['dismiss'] = 'Pas intéressé';
$string['dismissed'] = 'Mis de côté ({$a})';
$string['interests'] = 'Que souhaitez-vous apprendre ?';
$string['interests_hint'] = 'Quelques sujets, séparés par des virgules';
$string['nothing'] = 'Rien de nouveau à vous proposer pour le moment.';
$string['reasonlanguage'] = 'fr';
$string['restore'] = 'Proposer à nouveau';
$string['save'] = 'Mettre ma liste à jour';
$string['title'] = 'Pour la suite';
$string['unavailable'] = 'Vos suggestions ne sont pas disponibles pour le moment.';
