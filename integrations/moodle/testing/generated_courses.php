<?php
// The courses of a generated site: series in six subjects, and one course of each kind that limits who can join.

declare(strict_types=1);

final class generated_courses {
    /** A subject's courses, in the order in which they build on each other. Short names are data-1, data-2 and so on. */
    private const SUBJECTS = [
        'Data' => ['Spreadsheet Basics', 'Pivot Tables', 'Introduction to SQL', 'SQL Joins', 'Statistics', 'Forecasting'],
        'Web' => ['HTML and CSS', 'JavaScript Basics', 'Version Control', 'Web APIs', 'Automated Testing', 'Containers'],
        'Security' => ['Security Basics', 'Networks', 'Linux Administration', 'Threat Modelling', 'Secure Coding', 'Forensics'],
        'Leadership' => ['First-Time Manager', 'Giving Feedback', 'Running Meetings', 'Delegating', 'Coaching', 'Strategy'],
        'Design' => ['Design Principles', 'Colour & Type', 'User Research', 'Wireframes', 'Prototypes', 'Usability Testing'],
        'Languages' => [
            '<span lang="en" class="multilang">French A1</span><span lang="fr" class="multilang">Français A1</span>',
            'French A2', 'French B1', 'Spanish A1', 'Spanish A2', 'Business Writing',
        ],
    ];

    /** By short name. The kind is also the course's ID number. Every other course has open self enrolment. */
    public const KINDS = [
        'data-2' => 'keyed',
        'data-4' => 'required-courses',
        'data-6' => 'starts-soon',
        'web-2' => 'ended',
        'web-4' => 'one-cohort',
        'web-6' => 'opens-later',
        'security-1' => 'cohort-sync',
        'security-3' => 'full',
        'leadership-2' => 'manual',
        'leadership-4' => 'hidden',
        'design-3' => 'hidden-category',
        'design-5' => 'no-new-enrolments',
        'languages-3' => 'guest-access',
        'languages-5' => 'finished',
    ];

    /** @var stdClass[][] Each series of courses, in order. A course has its enrolment methods in `self` and `manual`. */
    public array $series = [];

    public function __construct(int $count) {
        $categories = array_map(fn($name) => core_course_category::create(['name' => $name]), array_keys(self::SUBJECTS));
        for ($number = 0; $number < $count; $number++) {
            [$series, $place] = [intdiv($number, 6), $number % 6];
            $this->series[$series][] = $this->create($categories[$series % 6], intdiv($series, 6), $place);
        }
    }

    public function of_kind(string $kind): stdClass {
        return array_column(array_merge(...$this->series), null, 'idnumber')[$kind];
    }

    /** Applied after the students have enrolled, so these courses are as popular as the others. */
    public function restrict(array $cohorts): void {
        global $DB;
        $changes = [
            'keyed' => ['password' => 'generated-key'],
            'ended' => ['enrolenddate' => time() - 3 * DAYSECS],
            'opens-later' => ['enrolstartdate' => time() + 10 * DAYSECS],
            'one-cohort' => ['customint5' => $cohorts['Engineering']],
            'full' => ['customint3' => $DB->count_records('user_enrolments', ['enrolid' => $this->of_kind('full')->self])],
            'no-new-enrolments' => ['customint6' => 0],
            'manual' => ['status' => ENROL_INSTANCE_DISABLED],
            'cohort-sync' => ['status' => ENROL_INSTANCE_DISABLED],
        ];
        foreach ($changes as $kind => $fields) {
            $DB->update_record('enrol', ['id' => $this->of_kind($kind)->self] + $fields);
        }
        $guests = ['courseid' => $this->of_kind('guest-access')->id, 'enrol' => 'guest'];
        $DB->set_field('enrol', 'status', ENROL_INSTANCE_ENABLED, $guests);
        $DB->set_field('course', 'startdate', time() + 2 * WEEKSECS, ['idnumber' => 'starts-soon']);
        $DB->set_field('course', 'enddate', time() - WEEKSECS, ['idnumber' => 'finished']);
        course_change_visibility($this->of_kind('hidden')->id, false);

        // Moodle hides a course that is moved into a hidden category, but lets it be shown again.
        $archive = core_course_category::create(['name' => 'Archive', 'visible' => 0]);
        move_courses([$this->of_kind('hidden-category')->id], $archive->id);
        course_change_visibility($this->of_kind('hidden-category')->id, true);

        $DB->insert_record('course_completion_criteria', [
            'course' => $this->of_kind('required-courses')->id,
            'criteriatype' => COMPLETION_CRITERIA_TYPE_COURSE,
            'courseinstance' => $this->series[0][2]->id,
        ]);
    }

    private function create(core_course_category $category, int $round, int $place): stdClass {
        global $DB;
        $title = self::SUBJECTS[$category->name][$place] . ($round ? " for team $round" : '');
        $shortname = strtolower($category->name) . '-' . ($round * 6 + $place + 1);
        $level = ['beginner', 'intermediate', 'advanced'][intdiv($place, 2)];
        $course = create_course((object) [
            'category' => $category->id,
            'fullname' => $title,
            'shortname' => $shortname,
            'idnumber' => self::KINDS[$shortname] ?? '',
            'summary' => "<p>A generated course on <b>$title</b>, at the $level level.</p>",
            'summary_format' => FORMAT_HTML,
            'format' => 'topics',
            'numsections' => 1,
            'newsitems' => 0,
            'enablecompletion' => 1,
            'startdate' => time() - 400 * DAYSECS,
            'tags' => [$level],
        ]);
        $methods = $DB->get_records_menu('enrol', ['courseid' => $course->id], '', 'enrol, id');
        [$course->self, $course->manual] = [$methods['self'], $methods['manual']];
        $DB->update_record('enrol', ['id' => $course->self, 'status' => ENROL_INSTANCE_ENABLED, 'customint4' => 0]);
        $criterion = ['course' => $course->id, 'criteriatype' => COMPLETION_CRITERIA_TYPE_SELF];
        $DB->insert_record('course_completion_criteria', $criterion);
        if ($place === 0) {
            $this->add_image($course);
        }
        return $course;
    }

    private function add_image(stdClass $course): void {
        $image = imagecreate(480, 200);
        imagecolorallocate($image, mt_rand(30, 120), mt_rand(60, 140), mt_rand(120, 200));
        imagefilledellipse($image, 380, 60, 260, 260, imagecolorallocate($image, 240, 200, 110));
        ob_start();
        imagepng($image);
        get_file_storage()->create_file_from_string([
            'contextid' => context_course::instance($course->id)->id,
            'component' => 'course',
            'filearea' => 'overviewfiles',
            'itemid' => 0,
            'filepath' => '/',
            'filename' => 'cover.png',
        ], ob_get_clean());
    }
}
