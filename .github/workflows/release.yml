# A tag such as v1.2.3 publishes a release. A manual run builds and tests the same files, and publishes nothing.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.target }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # The manylinux image sets the oldest supported glibc, for the binary and the C library too.
          - target: x86_64-unknown-linux-gnu
            runner: ubuntu-24.04
            container: quay.io/pypa/manylinux_2_28_x86_64
          - target: aarch64-unknown-linux-gnu
            runner: ubuntu-24.04-arm
            container: quay.io/pypa/manylinux_2_28_aarch64
          - target: aarch64-apple-darwin
            runner: macos-15
          - target: x86_64-pc-windows-msvc
            runner: windows-2025
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 90
    env:
      RUSTUP_TOOLCHAIN: "1.100"
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: Check that the tag, Cargo.toml and the changelog have the same version
        run: |
          version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
          if [ "$GITHUB_EVENT_NAME" = push ]; then
            if [ "$GITHUB_REF_NAME" != "v$version" ] || ! grep -qxF "## $version" CHANGELOG.md; then
              echo "::error::The tag must be v$version, as in Cargo.toml, and CHANGELOG.md needs '## $version'"
              exit 1
            fi
          fi
          echo "PACKAGE=mtqe-$version-$TARGET" >> "$GITHUB_ENV"

      - if: runner.os != 'Linux'
        uses: actions/setup-python@v7
        with:
          python-version: "3.14"

      - if: runner.os == 'Linux'
        name: Select Python and install rustup in the container
        run: |
          curl --proto '=https' --tlsv1.2 -fsS https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          printf '%s\n' "$HOME/.cargo/bin" /opt/python/cp314-cp314/bin >> "$GITHUB_PATH"

      - name: Install Rust and maturin
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
          python -m pip install 'maturin>=1.9.4,<2'

      - name: Build
        run: |
          python scripts/collect_licenses.py "$TARGET" bindings/python/LICENSE-THIRD-PARTY
          # Separate commands, since on Windows the binary and the library both write mtqe.pdb.
          cargo build --release --locked --target "$TARGET" -p mtqe
          cargo build --release --locked --target "$TARGET" -p mtqe-c
          maturin build --release --locked --target "$TARGET" --manifest-path bindings/python/Cargo.toml --out dist

      - name: Package
        run: |
          build=target/$TARGET/release
          mkdir -p "$PACKAGE"/{bin,include,lib}
          cp README.md CHANGELOG.md bindings/python/LICENSE-* "$PACKAGE"
          cp bindings/c/include/mtqe.h "$PACKAGE/include"
          archive_format=gztar
          case $RUNNER_OS in
            Linux)
              cp "$build/mtqe" "$PACKAGE/bin"
              cp "$build"/libmtqe.{so,a} "$PACKAGE/lib"
              ;;
            macOS)
              cp "$build/mtqe" "$PACKAGE/bin"
              cp "$build"/libmtqe.{dylib,a} "$PACKAGE/lib"
              # The default install name is the build directory's path. Changing it invalidates the signature.
              install_name_tool -id @rpath/libmtqe.dylib "$PACKAGE/lib/libmtqe.dylib"
              codesign --force --sign - "$PACKAGE/lib/libmtqe.dylib"
              ;;
            Windows)
              cp "$build"/mtqe.{exe,dll} "$PACKAGE/bin"
              cp "$build"/mtqe.{dll.lib,lib} "$PACKAGE/lib"
              archive_format=zip
              ;;
          esac
          python -c 'import shutil, sys; shutil.make_archive(*sys.argv[1:])' "dist/$PACKAGE" "$archive_format" . "$PACKAGE"

      - name: Smoke-test the binary, the C library and the wheel
        run: |
          python -m pip install --no-index dist/*.whl
          python scripts/smoke_test.py "$PACKAGE"

      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true

      - name: Create the release, with checksums and the changelog's entry
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd dist && sha256sum mtqe-* > SHA256SUMS)
          awk -v version="${GITHUB_REF_NAME#v}" '/^## / { is_entry = $2 == version; next } is_entry' CHANGELOG.md |
            sed -E "s|\]\(([^):]+)\)|]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/\1)|g" > notes.md
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --title "mtqe $GITHUB_REF_NAME" --notes-file notes.md
