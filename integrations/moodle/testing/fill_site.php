<?php
// Fills an installed, empty Moodle site with generated courses and people. None of them exist.
//
//     MOODLE_ROOT=/path/to/moodle php fill_site.php [--students=120] [--courses=36]
//
// Courses and the special cases go through Moodle's own functions. Students and their histories are bulk inserts, with
// the log rows that Moodle would have written, so that 5,000 students take seconds.

declare(strict_types=1);

require(__DIR__ . '/bootstrap.php');
require(__DIR__ . '/generated_courses.php');
require(__DIR__ . '/generated_people.php');

[$options, $unknown] = cli_get_params(['students' => 120, 'courses' => 36]);
if ($unknown || $options['students'] < 60 || $options['courses'] < 36) {
    cli_error('The options are --students=N, from 60, and --courses=N, from 36.');
}
if ($DB->count_records('course') > 1 || $DB->count_records('user') > 2) {
    cli_error("$CFG->wwwroot has courses or users already. Only a newly installed site is filled.");
}

mt_srand(1);
\core\session\manager::set_user(get_admin());
$DB->set_field('tool_usertours_tours', 'enabled', 0); // A tour would cover the page at each first login.
filter_set_global_state('multilang', TEXTFILTER_ON);
filter_set_applies_to_strings('multilang', true);

$courses = new generated_courses((int) $options['courses']);
$people = new generated_people($courses);
$people->add_students((int) $options['students']);
$courses->restrict($people->cohorts);
$people->add_special_cases();
admin_apply_default_settings(null, false); // Profile fields and cohorts bring settings, which Moodle would ask about.
purge_all_caches();

printf(
    "Added %d courses, %d people, %d enrolments and %d completions. Everyone's password is %s.\n",
    $DB->count_records('course') - 1,
    $DB->count_records('user') - 2,
    $DB->count_records('user_enrolments'),
    $DB->count_records_select('course_completions', 'timecompleted IS NOT NULL'),
    generated_people::PASSWORD,
);
