# On a version's tag: build an image for each profile, boot one, and publish them with a page that
# flashes from the browser. Pages must be set to deploy from Actions, and to accept tags.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch: # builds and boots, but publishes nothing

permissions:
  contents: read

jobs:
  # As a new user would: nothing but Python and no pins, and `qapla` fetches the rest.
  install:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install .
      - run: qapla flash --build-only --profile N4

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install --constraint constraints.txt pip
      - run: pip install --constraint constraints.txt --build-constraint constraints.txt --editable ".[test]"
      - run: python -m tools.release site
      - name: Check warnings, library calls and free RAM under Espressif's compiler
        run: pytest -m slow tests/toolchain/test_real_build.py
        env:
          QAPLA_REQUIRE_IDF: "1" # or it would skip, and pass, without ESP-IDF

      - name: Put ESP Web Tools beside the page
        run: |
          npm pack esp-web-tools@10.4.0
          mkdir site/esp-web-tools
          tar -xf esp-web-tools-*.tgz -C site/esp-web-tools --strip-components=3 package/dist/web
          tar -xf esp-web-tools-*.tgz -C site/esp-web-tools --strip-components=1 package/LICENSE

      - name: Install Espressif's QEMU
        run: |
          sudo apt-get update
          sudo apt-get install --yes libgcrypt20 libglib2.0-0 libpixman-1-0 libsdl2-2.0-0 libslirp0 \
            socat
          IDF_TOOLS_PATH=$(qapla setup --json | jq -r .folder)
          export IDF_TOOLS_PATH
          python "$IDF_TOOLS_PATH/sources/tools/idf_tools.py" --non-interactive install qemu-xtensa
          echo "$IDF_TOOLS_PATH"/tools/qemu-xtensa/*/qemu/bin >> "$GITHUB_PATH"

      - name: Boot the N4 image, and see it pass its self-test and train
        timeout-minutes: 10
        run: |
          esptool --chip esp32s3 merge-bin --pad-to-size 4MB -o flash.bin 0 site/qapla-N4.bin
          # Byte 64 is BLK_VERSION_MAJOR. At 0, ESP-IDF calibrates the ADC before main, and waits
          # for ever on a converter that QEMU does not have.
          python -c 'open("efuse.bin", "wb").write(bytes(i == 64 for i in range(1024)))'
          # The UART drops its bytes while a socket has no client. A pipe is open from the start.
          mkfifo uart.in uart.out
          qemu-system-xtensa -M esp32s3 -display none -drive file=flash.bin,if=mtd,format=raw \
            -drive file=efuse.bin,if=none,format=raw,id=efuse \
            -global driver=nvram.esp32s3.efuse,property=drive,value=efuse \
            -global driver=timer.esp32s3.timg,property=wdt_disable,value=true \
            -chardev pipe,id=uart,path=uart,logfile=uart.log -serial chardev:uart &
          socat TCP-LISTEN:5555,bind=127.0.0.1,reuseaddr,fork 'GOPEN:uart.out!!GOPEN:uart.in' &
          for _ in $(seq 20); do
            sleep 5
            qapla status --board socket://127.0.0.1:5555 --json > status.json || continue
            jq --exit-status '.selftest_passed and .step > 2' status.json && exit 0
          done
          exit 1
      - name: Show what the chip printed
        if: failure() # a step of its own, so that a timeout shows it too
        run: cat -v status.json uart.log

      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: site
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site

  publish:
    if: github.event_name == 'push'
    needs: [install, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: site
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes qapla-*.bin qapla-*.zip qapla-*.html SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
      - id: pages
        uses: actions/deploy-pages@v4
