name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    # The formatter and the linters must be Debian 12's.
    container:
      image: debian:12
      options: --init
    timeout-minutes: 45
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
        with:
          # A test builds the last release from the history.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory "$PWD" && .ci/run

  packages:
    runs-on: ubuntu-latest
    container:
      image: debian:${{ matrix.debian }}
      options: --init
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        debian: [12, 13]
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates curl git gnupg postgresql-common
      # Debian itself has only one major release.
      - run: |
          /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y
          apt-get install -y --no-install-recommends postgresql-15 postgresql-16 postgresql-17 postgresql-18
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*' && scripts/package check
      - uses: actions/upload-artifact@v4
        with:
          name: debian-${{ matrix.debian }}
          path: dist/*.deb

  images:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        major: [15, 16, 17, 18]
    env:
      COMPOSE_FILE: docker/compose.yaml
      POSTGRES_TAG: ${{ matrix.major }}-trixie
    steps:
      - uses: actions/checkout@v4
      - run: docker compose up --build --wait postgres
      - run: |
          docker compose run --rm -T consumer --max-messages=1 --timeout-ms=60000 | tee first-event
          grep -q Ada first-event
      - if: failure()
        run: docker compose logs
      - if: matrix.major == 18
        run: docker build -f docker/Dockerfile --build-arg POSTGRES_TAG --target extension --output extension .
      - if: matrix.major == 18
        run: tar -czf outbox_cdc-18-trixie.tar.gz -C extension .
      - if: matrix.major == 18
        uses: actions/upload-artifact@v4
        with:
          name: bundle-18
          path: outbox_cdc-18-trixie.tar.gz
