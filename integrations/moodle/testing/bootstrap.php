<?php
// Starts the Moodle in MOODLE_ROOT for a command-line script.

declare(strict_types=1);

define('CLI_SCRIPT', true);

if (!is_file(getenv('MOODLE_ROOT') . '/config.php')) {
    fwrite(STDERR, "Set MOODLE_ROOT to the folder of an installed Moodle, the one that holds config.php.\n");
    exit(1);
}
require(getenv('MOODLE_ROOT') . '/config.php');
require_once($CFG->libdir . '/adminlib.php');
require_once($CFG->libdir . '/clilib.php');
require_once($CFG->libdir . '/completionlib.php');
require_once($CFG->dirroot . '/cohort/lib.php');
require_once($CFG->dirroot . '/course/lib.php');
require_once($CFG->dirroot . '/user/lib.php');
