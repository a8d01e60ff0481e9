# shellcheck shell=bash
# Installs what ./dev needs, if it is missing. Debian packages go on the system; the rest goes in
# the user's cache, which checkouts share.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/lastro

# Runs a command as root.
as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

need_packages() {
    local package missing=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q ' installed$' ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}" >&2
    as_root apt-get update -qq >&2
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_tools() {
    local llhttp=libllhttp-dev
    ! grep -q '^VERSION_CODENAME=bookworm' /etc/os-release || llhttp=node-llhttp
    need_packages build-essential ca-certificates cmake ninja-build pkg-config python3-pip \
        protobuf-compiler protobuf-c-compiler libprotobuf-c-dev libinih-dev libjansson-dev \
        libcurl4-openssl-dev liblmdb-dev libnats-dev libnghttp2-dev libpq-dev \
        libcsv-dev libpng-dev libqrencode-dev libunistring-dev \
        libsodium-dev libssl-dev libuv1-dev libcmocka-dev "$llhttp"
}

# The servers that tests, gates and benchmarks start for themselves.
need_servers() {
    need_packages nats-server pgbouncer postgresql
}

# Puts a Python environment with tools/requirements.txt first on PATH.
need_python() {
    local environment
    environment=$cache/python-$(sha256sum <tools/requirements.txt | cut -c1-12)
    if [ ! -e "$environment/complete" ]; then
        need_packages python3-venv
        echo "Installing the Python tools" >&2
        python3 -m venv --clear "$environment"
        "$environment/bin/pip" install --quiet --disable-pip-version-check \
            -r tools/requirements.txt >&2
        touch "$environment/complete"
    fi
    PATH=$environment/bin:$PATH
}

# Puts Schemathesis, which only the fuzz gate uses, on PYTHONPATH.
need_schemathesis() {
    local packages=(schemathesis==4.32.5 hypothesis==6.179.0) root
    root=$cache/${packages[0]/==/-}
    if [ ! -e "$root/complete" ]; then
        need_python
        echo "Installing Schemathesis" >&2
        pip install --quiet --disable-pip-version-check --upgrade --target "$root" \
            "${packages[@]}" >&2
        touch "$root/complete"
    fi
    export PYTHONPATH=$root HYPOTHESIS_STORAGE_DIRECTORY=$PWD/build/hypothesis
}

# Puts a recent Go first on PATH. Debian's is too old, but can fetch a newer one as a module.
need_go() {
    local release=go1.26.8 module
    local root=$cache/$release
    if command -v go >/dev/null &&
        printf '%s\n' "${release%.*}" "$(cd / && go env GOVERSION)" | sort -C -V; then
        return 0
    fi
    if [ ! -e "$root/complete" ]; then
        command -v go >/dev/null || need_packages golang-go
        echo "Installing $release" >&2
        module=golang.org/toolchain@v0.0.1-$release.linux-$(dpkg --print-architecture)
        rm -rf "$root" && mkdir -p "$cache"
        (cd / && go mod download "$module" &&
            cp -r --no-preserve=mode "$(go env GOMODCACHE)/$module" "$root")
        # A module's archive holds neither file modes nor nested modules.
        chmod -R +x "$root/bin" "$root/pkg/tool"
        find "$root" -name _go.mod -execdir cp _go.mod go.mod \;
        touch "$root/complete"
    fi
    PATH=$root/bin:$PATH
}

# Unpacks TigerBeetle's Node.js client, which ships its own test suite, and exports where.
need_node_client() {
    local release=0.17.9
    local sum=62c563c07be910a8c87448cc81ad3d9f5121df25d531c25c3426c83107ea6805
    local root=$cache/tigerbeetle-node-$release archive=tigerbeetle-node-$release.tgz
    command -v node >/dev/null || need_packages nodejs
    if [ ! -e "$root/complete" ]; then
        command -v npm >/dev/null || need_packages npm
        echo "Installing tigerbeetle-node $release" >&2
        mkdir -p "$root"
        (cd "$root" && npm pack --silent "tigerbeetle-node@$release" >/dev/null &&
            sha256sum --check --quiet <<<"$sum  $archive" && tar xf "$archive")
        touch "$root/complete"
    fi
    export TIGERBEETLE_NODE=$root/package
}

# Installs bench/graphile's packages, as its lock file has them.
need_graphile() {
    command -v node >/dev/null || need_packages nodejs
    if [ ! bench/graphile/node_modules/.package-lock.json -nt bench/graphile/package-lock.json ]; then
        command -v npm >/dev/null || need_packages npm
        echo "Installing graphile-worker" >&2
        npm ci --silent --ignore-scripts --prefix bench/graphile >&2
    fi
}

# Unpacks the newest libtb_client.so, which older clusters refuse, and exports where.
need_newest_client() {
    local release=0.17.9
    local sum=405910bfdf74f169a27a282abfd6a124bee57ac2ef8cc50d247bb753e9a119ec
    local root=$cache/tigerbeetle-python-$release
    if [ ! -e "$root/complete" ]; then
        need_python
        pip install --quiet --disable-pip-version-check --no-deps --upgrade --target "$root" \
            -r <(echo "tigerbeetle==$release --hash=sha256:$sum") >&2
        touch "$root/complete"
    fi
    TIGERBEETLE_NEWEST_LIBRARY=$root/tigerbeetle/lib/$(uname -m)-linux-gnu.2.27/libtb_client.so
    export TIGERBEETLE_NEWEST_LIBRARY
}

# What checks the package and deploy/. promtool is unpacked, because Debian 12 has it only in the
# package of the server, which would start on being installed.
need_packaging_checks() {
    local root=$cache/promtool package=promtool
    need_packages file groff-base
    ! command -v promtool >/dev/null || return 0
    if [ ! -e "$root/complete" ]; then
        echo "Installing promtool" >&2
        ! grep -q '^VERSION_CODENAME=bookworm' /etc/os-release || package=prometheus
        rm -rf "$root" && mkdir -p "$root"
        as_root apt-get update -qq >&2
        (cd "$root" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" &&
            dpkg-deb --fsys-tarfile ./*.deb | tar x ./usr/bin/promtool && rm ./*.deb)
        touch "$root/complete"
    fi
    PATH=$PATH:$root/usr/bin
}

# What runs examples/, besides Python and Node.js.
need_example_languages() {
    command -v elixir >/dev/null || need_packages elixir
    need_packages erlang-jiffy
    need_go
}

# All that the black-box tests run.
need_test_tools() {
    need_packages chromium-headless-shell curl fonts-dejavu-core jq openssl procps
    need_servers
    need_node_client
    need_packaging_checks
    need_example_languages
    need_newest_client
    need_python
}

# Puts grpcurl on PATH.
need_grpcurl() {
    local release=v1.9.4
    local root=$cache/grpcurl-$release
    ! command -v grpcurl >/dev/null || return 0
    if [ ! -e "$root/grpcurl" ]; then
        need_go
        echo "Building grpcurl $release" >&2
        (cd / && GOBIN=$root go install "github.com/fullstorydev/grpcurl/cmd/grpcurl@$release")
    fi
    PATH=$root:$PATH
}

# Puts Biome, which formats and lints console/, first on PATH.
need_biome() {
    local release=2.3.11
    local root=$cache/biome-$release
    command -v node >/dev/null || need_packages nodejs
    if [ ! -e "$root/complete" ]; then
        command -v npm >/dev/null || need_packages npm
        echo "Installing Biome $release" >&2
        mkdir -p "$root"
        npm install --silent --ignore-scripts --prefix "$root" "@biomejs/biome@$release" >&2
        touch "$root/complete"
    fi
    PATH=$root/node_modules/.bin:$PATH
}
