#!/bin/sh
# Installs Chromium, PostgreSQL's server and PHP if they are missing and that can be done without a password. It never
# fails: pytest names the tests that it leaves out. The argument is Playwright's command.

has() { command -v "$1" >/dev/null; }
has_chromium() { has chromium || has chromium-browser || has google-chrome; }
has_postgres() { has pg_ctl || ls /usr/lib/postgresql/*/bin/pg_ctl >/dev/null 2>&1; }

apt_get() {
    set -- env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@"
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi >/dev/null
}

apt_install() {
    echo "Installing $1 with apt-get."
    apt_get install -y --no-install-recommends "$1"
}

has_chromium && has_postgres && has php && exit 0

if has apt-get && { [ "$(id -u)" = 0 ] || sudo -n true 2>/dev/null; }; then
    apt_get update
    has_postgres || apt_install postgresql
    has php || apt_install php-cli
    # Ubuntu has no such package, only a snap, which cannot open the tests' files.
    has_chromium || { LC_ALL=C apt-cache policy chromium | grep -q 'Candidate: [0-9]' && apt_install chromium; }
fi

has_chromium || "$1" install --only-shell chromium || echo "Could not install Chromium. See docs/install.md." >&2
has_postgres || echo "Could not install PostgreSQL's server. See docs/install.md." >&2
has php || echo "Could not install PHP. See docs/install.md." >&2
exit 0
