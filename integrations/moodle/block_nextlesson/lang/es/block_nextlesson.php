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
 * What a student reads, in Spanish.
 *
 * @package    block_nextlesson
 * @copyright  The nextlesson contributors
 * @license    https://www.gnu.org/copyleft/gpl.html GNU GPL v3 or later
 */

defined('MOODLE_INTERNAL') || die();

$string['dismiss'] = 'No me interesa';
$string['dismissed'] = 'Descartados ({$a})';
$string['interests'] = '¿Qué te gustaría aprender?';
$string['interests_hint'] = 'Algunos temas, separados por comas';
$string['nothing'] = 'No hay nada nuevo que sugerir por ahora.';
$string['reasonlanguage'] = 'es';
$string['restore'] = 'Volver a sugerir';
$string['save'] = 'Actualizar mi lista';
$string['title'] = 'Lo siguiente para ti';
$string['unavailable'] = 'Tus sugerencias no están disponibles en este momento.';
