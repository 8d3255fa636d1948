"""The generated academy that `nextlesson demo` and the tests use."""
