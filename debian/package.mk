# The source archive for PGXN and the Debian package, both made from the last commit under build/.

VERSION := $(shell sed -n 's/^   "version": "\(.*\)",$$/\1/p' '$(top)/META.json')
archive = git -C '$(top)' archive --prefix=jsonlake-$(VERSION)/

.PHONY: dist deb

dist:
	mkdir -p '$(top)/build'
	$(archive) --output=build/jsonlake-$(VERSION).zip HEAD

deb:
	'$(top)/test/install-packages' build-essential debhelper postgresql-server-dev-all
	rm -rf '$(top)/build/deb'
	mkdir -p '$(top)/build/deb'
	$(archive) HEAD | tar -x -C '$(top)/build/deb'
	cd '$(top)/build/deb/jsonlake-$(VERSION)' && pg_buildext updatecontrol && dpkg-buildpackage --build=binary --no-sign
