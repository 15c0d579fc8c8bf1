# The review pages in Debian's Chromium, a whole night's inbox in a terminal, and review's slower tests.

.PHONY: browser test-review benchmark-review screenshot

browser: install system
	@.ci/need chromium

test-review: browser
	$(BIN)/pytest -q -n auto --dist worksteal -m outside tests/review tests/web $(ARGS)

benchmark: benchmark-review

benchmark-review: browser
	$(BIN)/python benchmarks/first_screen.py

screenshot: browser
	@.ci/need fonts-inter fonts-jetbrains-mono
	$(BIN)/python docs/screenshot.py
