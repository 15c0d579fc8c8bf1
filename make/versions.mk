# The whole suite at both ends of what pyproject.toml allows. Needs micromamba and uv.

NEWEST := $(TOOLS)/newest
LOWEST := $(TOOLS)/lowest
EVERYTHING := -r pyproject.toml --all-extras --group dev -e .

.PHONY: test-newest test-lowest

# The newest Python that conda-forge has, with the newest release of each dependency.
test-newest: system $(NEWEST)-python
	uv venv -q --clear --python $(NEWEST)-python/bin/python $(NEWEST)
	uv pip install -q --python $(NEWEST) $(EVERYTHING)
	$(NEWEST)/bin/pytest -q $(or $(ARGS),-n auto)

# The oldest Python, with the lowest release of each dependency that is declared.
test-lowest: system
	uv venv -q --clear --python 3.11 $(LOWEST)
	uv pip install -q --python $(LOWEST) --resolution lowest-direct $(EVERYTHING)
	$(LOWEST)/bin/pytest -q $(or $(ARGS),-n auto)

$(NEWEST)-python:
	micromamba create -qy -p $@ -c conda-forge python
