<?php
// The people of a generated site, and what they took.

declare(strict_types=1);

final class generated_people {
    public const PASSWORD = 'Generated-1';

    /** Each department is a cohort too. Its students favour two of the six subjects. */
    private const DEPARTMENTS = ['Finance' => [0, 3], 'Engineering' => [1, 2], 'Marketing' => [4, 5]];

    /** @var int[] Cohorts' ids, by name. */
    public array $cohorts = [];

    /** @var array[][] Rows to insert, by table. */
    private array $rows = [];

    /** @var int[] Roles' ids, by short name. */
    private array $roles;

    private string $passwordhash;

    public function __construct(private generated_courses $courses) {
        global $DB;
        $this->roles = $DB->get_records_menu('role', null, '', 'shortname, id');
        $this->passwordhash = hash_internal_user_password(self::PASSWORD);
        foreach ([...array_keys(self::DEPARTMENTS), 'New starters'] as $name) {
            $cohort = ['name' => $name, 'idnumber' => strtolower($name), 'contextid' => context_system::instance()->id];
            $this->cohorts[$name] = cohort_add_cohort((object) $cohort);
        }
    }

    /** Their user names are student1, student2 and so on. Every twentieth has yet to take anything. */
    public function add_students(int $count): void {
        global $DB;
        $departments = array_keys(self::DEPARTMENTS);
        $DB->insert_records('user', array_map(fn($n) => $this->user("student$n", $departments[$n % 3]), range(1, $count)));
        context_helper::create_instances(CONTEXT_USER);

        $category = $DB->insert_record('user_info_category', ['name' => 'Generated', 'sortorder' => 1]);
        $field = fn($name) => $DB->insert_record('user_info_field', [
            'shortname' => $name, 'name' => ucfirst($name), 'datatype' => 'text', 'categoryid' => $category, 'visible' => 2,
            'param1' => 30, 'param2' => 100,
        ]);
        [$job, $religion] = [$field('job'), $field('religion')]; // The second must never reach the recommender.

        $students = $DB->get_records_select('user', "username LIKE 'student%'", null, 'id', 'id, department');
        foreach (array_values($students) as $index => $student) {
            foreach ([$student->department, ...($index % 4 === 0 ? ['New starters'] : [])] as $name) {
                $this->rows['cohort_members'][] = ['cohortid' => $this->cohorts[$name], 'userid' => $student->id];
            }
            foreach ([$job => ['assistant', 'specialist', 'lead'], $religion => ['first', 'second']] as $id => $values) {
                $this->rows['user_info_data'][] = ['userid' => $student->id, 'fieldid' => $id, 'data' => $this->pick($values)];
            }
            if (($index + 1) % 20) {
                $this->add_history($student);
            }
        }
        foreach ($this->rows as $table => $rows) {
            $DB->insert_records($table, $rows);
        }
    }

    /** Staff, cohort sync, suspensions, an expired enrolment and a deleted user, through Moodle's own functions. */
    public function add_special_cases(): void {
        global $DB;
        $create = fn($name) => user_create_user($this->user($name, ''), false);
        $student = fn($number) => $DB->get_record('user', ['username' => "student$number"], '*', MUST_EXIST);
        $enrol = fn($course, $userid, $role, ...$period) => enrol_get_plugin('manual')->enrol_user(
            $DB->get_record('enrol', ['id' => $course->manual]), $userid, $this->roles[$role], ...$period);

        role_assign($this->roles['manager'], $create('manager'), context_system::instance());
        foreach (array_slice($this->courses->series, 0, 6) as $index => $series) {
            $teacher = $create('teacher' . ($index + 1));
            array_map(fn($course) => $enrol($course, $teacher, 'editingteacher'), $series);
        }
        [$data, $web] = $this->courses->series;
        $assistant = $create('assistant');
        $enrol($data[0], $assistant, 'teacher');
        $enrol($web[0], $assistant, 'student');
        $enrol($web[0], $create('expired'), 'student', time() - 60 * DAYSECS, time() - 30 * DAYSECS);
        $enrol($web[0], $create('suspended'), 'student', 0, 0, ENROL_USER_SUSPENDED);

        enrol_get_plugin('cohort')->add_instance($this->courses->of_kind('cohort-sync'), [
            'customint1' => $this->cohorts['New starters'], 'roleid' => $this->roles['student'], 'customint2' => 0,
        ]);
        foreach ($DB->get_records('user_enrolments', ['userid' => $student(57)->id], 'id DESC', '*', 0, 2) as $enrolment) {
            $method = $DB->get_record('enrol', ['id' => $enrolment->enrolid]);
            enrol_get_plugin($method->enrol)->update_user_enrol($method, $enrolment->userid, ENROL_USER_SUSPENDED);
        }
        user_update_user((object) ['id' => $student(58)->id, 'suspended' => 1], false);
        delete_user($student(59));
    }

    private function user(string $username, string $department): array {
        global $CFG;
        return [
            'username' => $username, 'password' => $this->passwordhash,
            'firstname' => ucfirst($username), 'lastname' => 'Generated',
            'email' => "$username@example.org", 'department' => $department, 'confirmed' => 1, 'lang' => 'en',
            'mnethostid' => $CFG->mnet_localhost_id, 'timecreated' => time() - 400 * DAYSECS,
        ];
    }

    /** A student follows two or three series from their start, and skips a course now and then. */
    private function add_history(stdClass $student): void {
        $all = array_keys($this->courses->series);
        $favoured = array_filter($all, fn($index) => in_array($index % 6, self::DEPARTMENTS[$student->department]));
        $time = time() - mt_rand(200 * DAYSECS, 360 * DAYSECS);
        foreach (array_unique([$this->pick($favoured), $this->pick($favoured), $this->pick($all)]) as $index) {
            foreach (array_slice($this->courses->series[$index], 0, mt_rand(1, 6)) as $course) {
                $isopen = !in_array($course->idnumber, ['cohort-sync', 'opens-later', 'starts-soon'])
                    && ($course->idnumber !== 'one-cohort' || $student->department === 'Engineering');
                if ($isopen && mt_rand(1, 8) > 1) {
                    $this->take($student->id, $course, $time += mt_rand(2 * DAYSECS, 10 * DAYSECS));
                }
            }
        }
    }

    private function take(string $userid, stdClass $course, int $time): void {
        $method = $course->idnumber === 'manual' ? 'manual' : 'self';
        $actor = $method === 'manual' ? get_admin()->id : $userid;
        $completed = mt_rand(1, 10) <= 7 ? $time + mt_rand(HOURSECS, 2 * DAYSECS) : null;
        $context = context_course::instance($course->id)->id;
        $this->rows['user_enrolments'][] = [
            'enrolid' => $course->$method, 'userid' => $userid, 'timestart' => $time, 'timeend' => 0,
            'modifierid' => $actor, 'timecreated' => $time, 'timemodified' => $time,
        ];
        $this->rows['role_assignments'][] = [
            'roleid' => $this->roles['student'], 'contextid' => $context, 'userid' => $userid, 'timemodified' => $time,
            'modifierid' => $actor,
        ];
        $this->rows['user_lastaccess'][] = ['userid' => $userid, 'courseid' => $course->id, 'timeaccess' => $time + 5];
        $this->rows['course_completions'][] = [
            'userid' => $userid, 'course' => $course->id, 'timeenrolled' => $time, 'timestarted' => $time + 5,
            'timecompleted' => $completed,
        ];
        $log = fn($target, $action, $crud, $when, $by, $related, $table, $other) => $this->rows['logstore_standard_log'][] = [
            'eventname' => "\\core\\event\\{$target}_$action", 'component' => 'core', 'action' => $action, 'target' => $target,
            'objecttable' => $table, 'objectid' => $table ? count($this->rows[$table]) : null, 'crud' => $crud, 'edulevel' => 2,
            'contextid' => $context, 'contextlevel' => CONTEXT_COURSE, 'contextinstanceid' => $course->id, 'userid' => $by,
            'courseid' => $course->id, 'relateduserid' => $related, 'other' => json_encode($other), 'timecreated' => $when,
            'origin' => 'web',
        ];
        $log('user_enrolment', 'created', 'c', $time, $actor, $userid, 'user_enrolments', ['enrol' => $method]);
        $log('course', 'viewed', 'r', $time + 5, $userid, null, null, null);
        if ($completed) {
            $log('course', 'completed', 'u', $completed, $userid, $userid, 'course_completions', ['relateduserid' => $userid]);
        }
    }

    private function pick(array $values): mixed {
        return array_values($values)[mt_rand(0, count($values) - 1)];
    }
}
