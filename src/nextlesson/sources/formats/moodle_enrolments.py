"""What Moodle's enrolment methods mean. Its logs, its tables and its statements all name an enrolment by its method."""

import polars as pl

_REQUESTED = ("paypal", "fee", "stripepayment", "coursepayment", "apply", "waitlist")  # though another may confirm them
_IMPOSED = ("cohort", "meta", "category", "database", "ldap", "flatfile", "imsenterprise", "attributes", "programs")
_REPEATABLE = ("cohort", "meta")  # a course often has several of these


def is_assigned(method: pl.Expr, is_by_another: pl.Expr) -> pl.Expr:
    """With no method, or one that is not known, it depends on who made the enrolment."""
    return pl.when(method.is_in(_REQUESTED)).then(False).otherwise(method.is_in(_IMPOSED) | is_by_another)


def enrolment_key(method: pl.Expr, kind: pl.Expr) -> pl.Expr:
    """For rows with `learner` and `course`, in order. A second enrolment by cohort, while one lasts, is "cohort 2"."""
    step = pl.when(kind == "withdraw").then(-1).otherwise(1)
    number = step.cum_sum().over("learner", "course", method) + (step < 0)
    return pl.when(method.is_in(_REPEATABLE) & (number > 1)).then(pl.format("{} {}", method, number)).otherwise(method)
