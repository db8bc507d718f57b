# The targets that set up everything they need. docs/development.md describes them and their variables,
# which reach the scripts through the environment.

# Debian's Python, because its packages are not visible to any other.
PYTHON ?= /usr/bin/python3
run_module = PYTHONPATH='$(top)/test' $(PYTHON) -m

SUITE_GOALS = test-unit test-regress test-isolation test-integration test-long

.PHONY: packages test $(SUITE_GOALS) test-assert test-sanitize test-fuzz lint bench demo demo-stop freeze-format
.NOTPARALLEL:

packages:
	@'$(top)/test/install-packages'

test: packages
	@$(run_module) run_tests unit regress isolation integration

$(SUITE_GOALS): test-%: packages
	@$(run_module) run_tests $*

test-assert: packages
	@ASSERT=1 $(run_module) run_tests regress isolation integration

test-sanitize: packages
	@$(run_module) run_tests asan tsan

test-fuzz:
	@'$(top)/test/install-packages' clang libclang-rt-dev
	@$(run_module) fuzz

lint:
	@'$(top)/test/install-packages' clang-format clang-tidy git mypy shellcheck
	@$(run_module) lint

bench: packages
	@$(run_module) bench

demo: packages
	@$(run_module) demo start

demo-stop:
	@$(run_module) demo stop

freeze-format: packages
	@$(run_module) freeze_format
