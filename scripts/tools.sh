# shellcheck shell=bash
# Finds the programs that the demo and the tests need, and installs missing ones into an ignored folder.
# Source it, then call need_engine, need_test_tools or need.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=${TFORCH_TOOLS:-$repository/.tools}
export PATH="$tools/bin:$PATH" CHECKPOINT_DISABLE=1 AWS_EC2_METADATA_DISABLED=true

opentofu_version=1.11.5
minio_version=2025.01.20.14.49.07
opentofu_releases=${TFORCH_OPENTOFU_RELEASES:-https://github.com/opentofu/opentofu/releases/download}

fail() {
  printf 'error: %s\n' "$1" >&2
  shift
  printf '  %s\n' "$@" >&2
  exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

installer() {
  local name
  for name in micromamba mamba conda; do
    if have "$name"; then
      echo "$name"
      return
    fi
  done
  return 1
}

# Installs PACKAGE at VERSION into a folder of its own, unless it is there already.
install_package() {
  local prefix=$tools/$1-$2
  [[ -e $prefix/.complete ]] && return
  echo "Installing $1 $2 from conda-forge into $tools" >&2
  rm -rf "$prefix"
  mkdir -p "$tools/bin"
  "$(installer)" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$1=$2" >&2 ||
    fail "cannot install $1 $2 from conda-forge" "Install it yourself, and run this again."
  touch "$prefix/.complete"
}

missing=()

# Makes PROGRAM available, from PACKAGE at VERSION if the PATH has none that passes the optional TEST.
need() {
  local program=$1 package=$2 version=$3 test=${4:-have}
  "$test" "$program" && return
  if installer >/dev/null; then
    install_package "$package" "$version"
    ln -sf "$tools/$package-$version/bin/$program" "$tools/bin/$program"
    hash -r
  else
    missing+=("$program: $package $version, on the PATH")
  fi
}

# Whether ENGINE is at least 1.MINOR. The default is 1.10, the first to lock a state on s3 by itself.
is_recent_engine() {
  have "$1" && [[ $("$1" version 2>/dev/null) =~ \ v([0-9]+)\.([0-9]+) ]] &&
    ((BASH_REMATCH[1] > 1 || BASH_REMATCH[2] >= ${2:-10}))
}

# The tests of actions, and of a variable that chooses a module, need a Terraform as new as this.
need_terraform_1_15() {
  local program=$tools/terraform-1.15.5/bin/terraform
  if is_recent_engine terraform 15; then
    program=$(command -v terraform)
  elif installer >/dev/null; then
    install_package terraform 1.15.5
  else
    missing+=("terraform: 1.15 or later, on the PATH")
  fi
  mkdir -p "$tools/bin"
  ln -sf "$program" "$tools/bin/terraform-1.15"
}

# Provides VERSION of PROGRAM as NAME, beside the version that has the program's own name.
need_older() {
  local name=$1 program=$2 version=$3
  have "$name" && return
  if installer >/dev/null; then
    install_package "$program" "$version"
    ln -sf "$tools/$program-$version/bin/$program" "$tools/bin/$name"
  else
    missing+=("$name: $program $version, on the PATH under that name")
  fi
}

is_terragrunt_1_0_6() { have "$1" && [[ $("$1" --version 2>/dev/null) == *1.0.6 ]]; }

# Microsoft publishes its emulator of Azure Storage on npm.
need_azurite() {
  local prefix=$tools/azurite-3.35.0
  have azurite-blob && return
  if have npm; then
    echo "Installing azurite 3.35.0 from npm into $tools" >&2
    npm install --prefix "$prefix" --no-audit --no-fund --ignore-scripts --loglevel error azurite@3.35.0 >&2 ||
      fail "cannot install azurite 3.35.0 from npm" "Install it yourself, and run this again."
    mkdir -p "$tools/bin"
    ln -sf "$prefix/node_modules/.bin/azurite-blob" "$tools/bin/azurite-blob"
  else
    missing+=("azurite-blob: azurite 3.35.0 on the PATH, or npm to install it")
  fi
}

# Midnight Commander has the same name.
is_minio_client() { have "$1" && [[ $("$1" --version 2>/dev/null) == *RELEASE* ]]; }

# Puts the provider NAME into a filesystem mirror, under the default registry of each engine.
need_provider() {
  local package=terraform-provider-$1 version=$2 registry
  local first=$tools/mirror/registry.terraform.io/hashicorp/$1
  if [[ ! -d $first ]]; then
    if ! installer >/dev/null; then
      missing+=("$package $version, unpacked as $first/$version/OS_ARCH/")
      return
    fi
    install_package "$package" "$version"
    mkdir -p "$(dirname "$first")"
    rm -f "$first"
    cp -R "$tools/$package-$version/plugins/registry.terraform.io/hashicorp/$1" "$first"
  fi
  registry=$tools/mirror/registry.opentofu.org/hashicorp
  mkdir -p "$registry"
  [[ -d $registry/$1 ]] || cp -R "$first" "$registry/$1"
}

report_missing() {
  ((${#missing[@]} == 0)) ||
    fail "some tools are missing. With micromamba, mamba or conda, those from conda-forge are installed for you:" "${missing[@]}"
}

need_basics() {
  have cargo || fail "cargo is not on the PATH" "Install Rust 1.95 or later."
  have git || fail "git is not on the PATH" "Install git."
}

# conda-forge has no Chromium. Debian's is installed only where that needs no password.
need_browser() {
  local name
  for name in chromium chromium-browser google-chrome "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
    if have "$name"; then
      mkdir -p "$tools/bin"
      [[ $name == chromium ]] || printf '#!/bin/sh\nexec "%s" "$@"\n' "$(command -v "$name")" >"$tools/bin/chromium"
      [[ $name == chromium ]] || chmod +x "$tools/bin/chromium"
      return
    fi
  done
  if have apt-get && ((EUID == 0)); then
    echo "Installing Chromium with apt-get" >&2
    apt-get update -qq >&2 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null && return
  fi
  missing+=("chromium: Chromium or Google Chrome, from your system's packages (conda-forge has neither)")
}

need_test_tools() {
  need_basics
  need tofu opentofu "$opentofu_version" is_recent_engine
  need terraform terraform 1.15.5 is_recent_engine
  need_terraform_1_15
  need minio minio-server "$minio_version"
  need postgres postgresql 18.6
  need psql postgresql 18.6
  need conftest conftest 0.68.0
  need openssl openssl 3
  need mc minio-client 2025.08.13.08.35.41 is_minio_client
  need actionlint actionlint 1.7.12
  need jq jq 1.8.2
  need shellcheck shellcheck 0.11.0
  need_provider time 0.14.0
  need_provider random 3.9.0
  need_provider local 2.9.0
  need_provider archive 2.8.0
  need_provider external 2.4.0
  # One test starts from a state and a `required_version` of the oldest supported Terraform.
  need_older terraform-1.5 terraform 1.5.7
  need terragrunt terragrunt 1.0.6 is_terragrunt_1_0_6
  # Terragrunt's flags and variables differ between 0.x and 1.x, and both are supported.
  need_older terragrunt-0.85 terragrunt 0.85.1
  need_browser
  report_missing
}

# gitlab-ci-local is on npm, and needs a newer Node than many systems have.
need_gitlab_ci_local() {
  local version=4.75.1 node=$tools/nodejs-22.22.3/bin
  local prefix=$tools/gitlab-ci-local-$version
  have gitlab-ci-local && return
  if ! installer >/dev/null; then
    missing+=("gitlab-ci-local: $version from npm, on the PATH")
    return
  fi
  install_package nodejs 22.22.3
  PATH=$node:$PATH npm install --silent --ignore-scripts --prefix "$prefix" "gitlab-ci-local@$version" >&2 ||
    fail "cannot install gitlab-ci-local $version from npm" "Install it yourself, and run this again."
  printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' "$node/node" "$prefix/node_modules/.bin/gitlab-ci-local" >"$tools/bin/gitlab-ci-local"
  chmod +x "$tools/bin/gitlab-ci-local"
}

# The package's own launcher works only in an activated environment.
need_typescript() {
  local prefix=$tools/typescript-5.9.3
  have tsc && return
  if ! installer >/dev/null; then
    missing+=("tsc: typescript 5.9.3, on the PATH")
    return
  fi
  install_package typescript 5.9.3
  printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' "$prefix/bin/node" "$prefix/lib/node_modules/typescript/bin/tsc" >"$tools/bin/tsc"
  chmod +x "$tools/bin/tsc"
}

need_pipeline_tools() {
  need act act 0.2.87
  need zizmor zizmor 1.23.1
  need rsync rsync 3.4.4
  need_gitlab_ci_local
  have unshare || missing+=("unshare: util-linux, from your system's packages")
  have ip || missing+=("ip: iproute2, from your system's packages")
  report_missing
}

# Takes OpenTofu's own release, and installs it only if it has the checksum that is published with it.
download_opentofu() {
  local system machine archive work expected actual
  have curl || fail "there is no engine, and no curl to download one" "Install OpenTofu or Terraform."
  system=$(uname -s | tr '[:upper:]' '[:lower:]')
  case $(uname -m) in
    x86_64 | amd64) machine=amd64 ;;
    aarch64 | arm64) machine=arm64 ;;
    *) fail "there is no OpenTofu download for $(uname -m) here" "Install OpenTofu or Terraform." ;;
  esac
  archive=tofu_${opentofu_version}_${system}_$machine.tar.gz
  work=$tools/download
  rm -rf "$work"
  mkdir -p "$work" "$tools/bin"
  echo "Downloading OpenTofu $opentofu_version into $tools" >&2
  local file
  for file in "$archive" "tofu_${opentofu_version}_SHA256SUMS"; do
    curl --fail --silent --show-error --location --output "$work/$file" "$opentofu_releases/v$opentofu_version/$file" ||
      fail "cannot download $file" "Install OpenTofu or Terraform yourself, and run this again."
  done
  expected=$(awk -v name="$archive" '$2 == name { print $1 }' "$work/tofu_${opentofu_version}_SHA256SUMS")
  if have sha256sum; then actual=$(sha256sum <"$work/$archive"); else actual=$(shasum -a 256 <"$work/$archive"); fi
  if [[ -z $expected || ${actual%% *} != "$expected" ]]; then
    rm -rf "$work"
    fail "$archive does not have its published checksum, so it was deleted" "Try again, or install OpenTofu yourself."
  fi
  tar -xzf "$work/$archive" -C "$work" tofu
  mv "$work/tofu" "$tools/bin/tofu"
  rm -rf "$work"
}

# Sets TFORCH_ENGINE to an engine that is there, installing OpenTofu if there is none.
need_engine() {
  if [[ -z ${TFORCH_ENGINE:-} ]]; then
    TFORCH_ENGINE=tofu
    if ! have tofu && is_recent_engine terraform; then
      TFORCH_ENGINE=terraform
    elif installer >/dev/null; then
      need tofu opentofu "$opentofu_version"
    elif ! have tofu; then
      download_opentofu
    fi
  fi
  export TFORCH_ENGINE
}
