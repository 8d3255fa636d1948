"""Stand-ins on loopback for the platforms that are synced.

Moodle's replies have the shapes that a running Moodle 4.4 gave. Canvas's follow its API documentation.
"""

import json
import threading
from collections import Counter
from datetime import UTC, datetime
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

from nextlesson.sources.connectors.moodle.access import FUNCTIONS

TOKEN = "0123456789abcdef0123456789abcdef"
T0 = 1_700_000_040  # a whole minute
SELF, MANUAL = "Self enrolment (Student)", "Manual enrolments"


class StandIn:
    def __init__(self):
        self.requests, self.fault, site = [], None, self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url, form = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                site.requests.append((self.command, self.path, dict(self.headers)))
                query = parse_qs(url.query or form)
                status, reply, headers = (site.fault and site.fault(self.path + form)) or site.answer(
                    url.path, query, self.headers
                )
                body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_CONNECT = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def answer(self, path, query, headers):
        return 404, {}, {}


class MoodleError(Exception):
    pass


class Moodle(StandIn):
    """Courses 2 to 4 are open. The token is user 2's, whose clock is an hour ahead of UTC."""

    def __init__(self):
        super().__init__()
        self.functions, self.calls = list(FUNCTIONS), Counter()
        self.courses = {number: {} for number in range(2, 14)}
        self.courses[3] = {"fullname": "Colour &amp; Type", "startdate": 4_000_000_000}
        self.courses[11], self.courses[12], self.courses[13] = {"visible": 0}, {"categoryid": 2}, {"enddate": T0}
        for_nurses = "<p>Only members of cohort 'Nurses &amp; aides' can self-enrol.</p>\n"
        self.methods = {
            5: None,
            6: {"wsfunction": "enrol_self_get_instance_info"},
            7: {"status": "Maximum number of users allowed to self-enrol was already reached."},
            8: {"status": "You cannot enrol any more, since enrolment ended on Tuesday, 15 December 2020, 1:14 PM."},
            9: {"status": for_nurses},
            10: {"status": for_nurses},  # it has a key too
        }
        self.users, self.deleted, self.nurses = {2, 20, 21, 22, 23}, set(), [21]
        self.enrolled = {(20, 2): (T0, SELF, True), (20, 5): (T0 + 60, MANUAL, True), (22, 3): (T0, SELF, False)}
        self.enrolled[23, 4] = (T0, MANUAL, True)
        self.teachers, self.completed, self.visitors = {(23, 4)}, {(20, 2): T0 + 5_000}, set()

    def answer(self, path, query, headers):
        fields = {name: values[0] for name, values in query.items()}
        try:
            if fields["wstoken"] != TOKEN:
                raise MoodleError("invalidtoken")
            return 200, self.call(fields["wsfunction"], fields), {}
        except MoodleError as error:
            return 200, {"exception": "moodle_exception", "errorcode": str(error), "message": fields["wstoken"]}, {}

    def call(self, function, arguments):
        self.calls[function] += 1
        if function not in self.functions:
            raise MoodleError("accessexception")
        return getattr(self, function)(arguments)

    def tool_mobile_call_external_functions(self, fields):
        responses = []
        while function := fields.get(f"requests[{len(responses)}][function]"):
            try:
                data = self.call(function, json.loads(fields[f"requests[{len(responses)}][arguments]"]))
            except MoodleError as error:
                return {"responses": [*responses, {"error": True, "exception": json.dumps({"errorcode": str(error)})}]}
            responses.append({"error": False, "data": json.dumps(data)})
        return {"responses": responses}

    def core_webservice_get_site_info(self, _):
        return {"userid": 2, "siteid": 1, "functions": [{"name": name} for name in self.functions]}

    def core_course_get_categories(self, _):
        return [{"id": each, "name": "Skills", "path": f"/{each}", "visible": int(each == 1)} for each in (1, 2)]

    def core_course_get_courses(self, _):
        usual = {"categoryid": 1, "format": "topics", "visible": 1, "enablecompletion": 1, "summary": "<p>Text</p>"}
        return [{"id": each, "fullname": f"Course {each}"} | usual | own for each, own in self.courses.items()]

    def core_course_get_courses_by_field(self, _):
        return {"courses": [{"id": each, "courseimage": f"{self.url}/{each}.png"} for each in (1, *self.courses)]}

    def core_tag_get_tag_cloud(self, _):
        return {"tags": [{"name": "beginner"}]}

    def core_tag_get_tagindex_per_area(self, _):
        return [{"tagid": 1, "itemtype": "course"}]

    def core_course_search_courses(self, _):
        return {"total": 1, "courses": [{"id": 3}]}

    def core_enrol_get_course_enrolment_methods(self, given):
        own = self.methods.get(given["courseid"], {})
        return [] if own is None else [{"id": given["courseid"], "type": "self", "name": SELF, "status": True} | own]

    def enrol_self_get_instance_info(self, given):
        key = {"enrolpassword": "Enrolment key"} if given["instanceid"] == 10 else {}
        return self.core_enrol_get_course_enrolment_methods({"courseid": given["instanceid"]})[0] | key

    def core_cohort_get_cohorts(self, _):
        return [{"id": 1, "name": "Nurses & aides"}]

    def core_cohort_get_cohort_members(self, _):
        return [{"cohortid": 1, "userids": self.nurses}]

    def core_user_get_users(self, _):
        cells = {"job": "analyst", "religion": "Private faith"}
        fields = [{"type": "text", "shortname": name, "value": value} for name, value in cells.items()]
        person = {"fullname": "Generated Person", "email": "generated@example.org", "customfields": fields}
        return {"users": [{"id": each, **person} for each in self.users - self.deleted]}

    def core_enrol_get_enrolled_users(self, given):
        return [{"id": user} for user, course in self.teachers if course == given["courseid"]]

    def core_table_get_dynamic_table_content(self, given):
        course, size, rows = given["filters"][0]["values"][0], given["pagesize"], []
        for pair, (time, method, is_active) in self.enrolled.items():
            if (
                pair[1] == course
                and pair[0] not in self.deleted
                and (not given["filters"][1:] or pair in self.visitors)
            ):
                shown = f"{datetime.fromtimestamp(time + 3_600, UTC):%A, %d %B %Y, %I:%M %p}"
                rows.append(
                    f'<tr><td><input id="user{pair[0]}" name="user{pair[0]}"></td><th>Generated Person</th><td><div '
                    f'data-enrolinstancename="{escape(method)}" data-timeend="" data-timeenrolled="{shown}">\n'
                    f'<span class="badge badge-{"success" if is_active else "warning"}"></span></div></td></tr>'
                )
        page = rows[(given["pagenumber"] - 1) * size :][:size]
        return {"html": f'<div data-table-total-rows="{len(rows)}"><table>{"".join(page)}</table></div>'}

    def core_get_user_dates(self, given):
        return {"dates": ["+0100"] * len(given["timestamps"])}

    def core_completion_get_course_completion_status(self, given):
        pair = given["userid"], given["courseid"]
        if pair[0] in self.deleted or pair not in self.enrolled:
            raise MoodleError("userdeleted" if pair[0] in self.deleted else "usernotenroled")
        link = f'<a href="{self.url}/course/view.php?id=2">Course 2</a>'
        kind = 8 if pair[1] == 5 else 1
        criterion = {"type": kind, "timecompleted": self.completed.get(pair), "details": {"criteria": link}}
        status = {"completed": pair in self.completed, "aggregation": 1, "completions": [criterion]}
        return {"completionstatus": status}


class Canvas(StandIn):
    """It sends two rows a page whatever is asked for, and throttles once in each of the two known ways."""

    def __init__(self):
        super().__init__()
        joinable = {"workflow_state": "available", "self_enrollment": True, "open_enrollment": True, "is_public": True}
        kinds = [{}, {}, {}, {"open_enrollment": False}, {"concluded": True}, {"workflow_state": "unpublished"}]
        self.courses = [{"id": at, "name": f"Course {at}"} | joinable | own for at, own in enumerate(kinds, 1)]
        self.enrolments = [(7, "Student", "deleted"), (7, "Student", "active"), (8, "Student", "inactive")]
        self.enrolments += [(9, "Student", "deleted"), (10, "Teacher", "active")]
        self.deleted, self.may_see_grades, self.next_host = set(), True, self.url
        self.throttles = {4: (403, b"403 Forbidden (Rate Limit Exceeded)", {}), 7: (429, {}, {"Retry-After": 0})}

    def answer(self, path, query, headers):
        route = path.removeprefix("/api/v1/")
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"errors": [{"message": "Invalid access token."}]}, {}
        if throttled := self.throttles.pop(len(self.requests), None):
            return throttled
        if route == "accounts/self/permissions":
            return 200, dict.fromkeys(query["permissions[]"], True) | {"view_all_grades": self.may_see_grades}, {}
        if (rows := self._rows(route, query)) is None:
            return 400 if route.endswith("progress") else 404, {}, {}
        page = int(query.get("page", [0])[0])
        link = f'<{self.url}{path}>; rel="first"'
        if 2 * page + 2 < len(rows):
            link += f',<{self.next_host}{path}?{urlencode(query | {"page": page + 1}, doseq=True)}>; rel="next"'
        return 200, rows[2 * page :][:2], {"link": link, "X-Rate-Limit-Remaining": 650.5, "X-Request-Cost": 0.1}

    def _rows(self, route, query):
        if route == "accounts/self/courses":
            return self.courses
        if route == "accounts/self/users":
            return [
                {"id": each} for each in range(7, 12) if each not in self.deleted or "include_deleted_users" in query
            ]
        if route == "courses/1/enrollments":
            dates = {"created_at": "2024-01-01T00:00:00Z", "updated_at": "2024-02-01T00:00:00Z"}
            return [
                {"user_id": user, "type": f"{kind}Enrollment", "enrollment_state": state, **dates}
                for user, kind, state in self.enrolments
                if state in query["state[]"]
            ]
        if route == "courses/1/bulk_user_progress":
            return [{"id": 7, "progress": {"completed_at": "2024-03-01T00:00:00Z"}}, {"id": 8, "progress": {}}]
        return [] if route.endswith("enrollments") else None
