<?php
// Takes JSON of course ids by user id, and prints the pairs for which Moodle's enrolment page has no plain "Enrol me".
// It renders that page's forms, so it shares no code with the block.

declare(strict_types=1);

require(__DIR__ . '/bootstrap.php');
require_once($CFG->libdir . '/formslib.php');

function offers_enrolment(int $courseid): bool {
    global $DB;
    $course = $DB->get_record('course', ['id' => $courseid]);
    if (!$course || !core_course_category::can_view_course_info($course) || is_enrolled(context_course::instance($courseid))) {
        return false;
    }
    foreach (enrol_get_instances($courseid, true) as $instance) {
        $form = (string) enrol_get_plugin($instance->enrol)->enrol_page_hook($instance);
        if (str_contains($form, 'value="Enrol me"') && !str_contains($form, 'name="enrolpassword"')) {
            return (bool) core_course_category::get($course->category, IGNORE_MISSING);
        }
    }
    return false;
}

$PAGE->set_context(context_system::instance());
$PAGE->set_url('/enrol/index.php');
$OUTPUT = $PAGE->get_renderer('core', null, RENDERER_TARGET_GENERAL);
$refused = [];
foreach (json_decode($argv[1], true) as $userid => $courseids) {
    \core\session\manager::set_user(core_user::get_user($userid));
    foreach ($courseids as $courseid) {
        if (!offers_enrolment($courseid)) {
            $refused[] = [$userid, $courseid];
        }
    }
}
echo json_encode($refused);
