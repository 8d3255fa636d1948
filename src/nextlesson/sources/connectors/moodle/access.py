"""What the token needs, and how to say what it lacks in the words of Moodle's own menus."""

from collections.abc import Iterable

FUNCTIONS = (
    "core_cohort_get_cohort_members",
    "core_cohort_get_cohorts",
    "core_completion_get_course_completion_status",
    "core_course_get_categories",
    "core_course_get_courses",
    "core_course_get_courses_by_field",
    "core_course_search_courses",
    "core_enrol_get_course_enrolment_methods",
    "core_enrol_get_enrolled_users",
    "core_get_user_dates",
    "core_table_get_dynamic_table_content",
    "core_tag_get_tag_cloud",
    "core_tag_get_tagindex_per_area",
    "core_user_get_users",
    "core_webservice_get_site_info",
    "enrol_self_get_instance_info",
    "tool_mobile_call_external_functions",
)
_SERVICES = "Site administration > Server > Web services"
_ROLES = "Site administration > Users > Permissions"
_NEW_TOKEN = f"Create one under {_SERVICES} > Manage tokens, and mind its “Valid until” date."
_MANAGER = f"Give the token's user the role Manager under {_ROLES} > Assign system roles."
SWITCHED_OFF = (
    "Moodle answered 403, as it does when web services are off. Tick “Enable web services” under Site administration > "
    f"General > Advanced features, and enable “REST protocol” under {_SERVICES} > Manage protocols."
)
IN_A_COHORT = (
    "The token's user is in a cohort. Moodle says who may join a course only as it holds for that user, so a course "
    "for their cohort would look open to all. Make the token for an account of its own, or remove the user from “{}” "
    "under Site administration > Users > Accounts > Cohorts."
)


def lacking_functions(names: Iterable[str]) -> str:
    return (
        f"The token's service lacks {', '.join(names)}. "
        f"Add them under {_SERVICES} > External services > Functions > Add functions."
    )


def lacking_capability(what: str, label: str, capability: str) -> str:
    return f"Moodle does not say {what}, because the token's user lacks “{label}” ({capability}). {_MANAGER}"


def advice(function: str, errorcode: str) -> str:
    if errorcode == "invalidtoken":
        return f"The token is mistyped, or has expired or been deleted. {_NEW_TOKEN}"
    if errorcode == "accessexception":
        return (
            f"Moodle does not say why, so check each of these. (1) The user's role needs “Use REST protocol” "
            f"(webservice/rest:use), which managers lack: allow it under {_ROLES} > Define roles. (2) Under "
            f"{_SERVICES} > External services, the service must be “Enabled”, have the user among its “Authorised "
            f"users”, and have {function} among its “Functions”. (3) The token may have expired. {_NEW_TOKEN}"
        )
    if errorcode in ("nopermissions", "errorcoursecontextnotvalid", "requireloginerror", "cannotviewreport"):
        return _MANAGER
    return "Try again when the site's maintenance is over." * (errorcode == "sitemaintenance")
