#!/usr/bin/env bash
# Installs the real servers that the end-to-end tests run. Does only what is missing, and starts nothing.
set -euo pipefail

lab=${PODDNS_LAB_DIR:-$HOME/.cache/poddns-lab}
PATH=$PATH:/usr/sbin:/sbin

fail() {
  echo "$1" >&2
  exit 1
}

# Takes program=package pairs, or path=package for a package that has no program.
install_from_debian() {
  local pair missing=() sudo=() policy=/usr/sbin/policy-rc.d
  for pair in "$@"; do
    command -v "${pair%=*}" >/dev/null || [[ $pair == /* && -e ${pair%=*} ]] || missing+=("${pair#*=}")
  done
  ((${#missing[@]})) || return 0
  command -v apt-get >/dev/null ||
    fail "apt-get is missing: install the equivalents of Debian's ${missing[*]} yourself, then run this again."
  ((EUID == 0)) || sudo=(sudo)

  (
    # Debian starts a daemon as it installs it, unless this policy file refuses.
    if [[ ! -e $policy ]]; then
      trap '"${sudo[@]}" rm -f "$policy"' EXIT
      printf '#!/bin/sh\nexit 101\n' | "${sudo[@]}" install -m 755 /dev/stdin "$policy"
    fi
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
  )
  # Keep the daemons from starting at the next boot too.
  for pair in bind9=named prometheus=prometheus unbound=unbound knot=knot pdns-server=pdns redis-server=redis-server \
    redis-sentinel=redis-sentinel postgresql=postgresql; do
    [[ " ${missing[*]} " == *" ${pair%=*} "* ]] || continue
    if [[ -e /etc/init.d/${pair#*=} ]]; then "${sudo[@]}" update-rc.d "${pair#*=}" disable; fi
    if [[ -d /run/systemd/system ]]; then "${sudo[@]}" systemctl disable --now "${pair#*=}"; fi
  done
}

# Takes a folder name and packages. The list is saved last, so that an interrupted install is done again.
install_from_conda_forge() {
  local prefix=$lab/$1
  shift
  [[ -f $prefix/.packages && $(<"$prefix/.packages") == "$*" ]] && return 0
  command -v micromamba >/dev/null ||
    fail 'micromamba is missing: install it (https://mamba.readthedocs.io), put it on PATH, then run this again.'
  echo "Installing $* into $prefix"
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/.packages"
}

# The tests pull no image. This one stands in for the Dockerfile's base: a minimal Debian with Node 24.
install_base_image() {
  local store=$lab/images name=docker.io/library/node:24-slim container
  local buildah=(buildah --root "$store/storage" --runroot "$store/run" --storage-driver overlay)
  [[ -f $store/.done ]] && return 0
  echo "Making a stand-in for $name in $store"
  rm -rf "$store"
  mkdir -p "$store"
  mmdebstrap --quiet --variant=essential bookworm "$store/debian.tar"
  container=$("${buildah[@]}" from scratch)
  "${buildah[@]}" add --quiet "$container" "$store/debian.tar" /
  "${buildah[@]}" copy --quiet "$container" "$lab/node24" /usr/local
  # conda-forge's Node would look for OpenSSL's settings in the lab folder.
  "${buildah[@]}" config --env PATH=/usr/local/bin:/usr/bin:/bin --env OPENSSL_CONF=/dev/null "$container"
  "${buildah[@]}" commit --quiet --rm "$container" "$name"
  rm "$store/debian.tar"
  touch "$store/.done"
}

mkdir -p "$lab"
# Checkouts share the folder, so they take turns.
exec 9>"$lab/.lock"
if command -v flock >/dev/null; then flock 9; fi

# conda-forge's Prometheus comes without promtool.
install_from_debian named=bind9 dig=bind9-dnsutils named-checkzone=bind9-utils ip=iproute2 zsh=zsh fish=fish \
  promtool=prometheus unbound=unbound knotd=knot pdns_server=pdns-server sqlite3=sqlite3 dnsperf=dnsperf \
  redis-server=redis-server redis-sentinel=redis-sentinel /usr/share/doc/postgresql=postgresql buildah=buildah mmdebstrap=mmdebstrap \
  /usr/share/pdns-backend-sqlite3=pdns-backend-sqlite3
install_from_conda_forge kubernetes etcd kubernetes-server kubernetes-client kubernetes-helm
install_from_conda_forge servers coredns traefik prometheus
install_from_conda_forge moto moto flask flask-cors
install_from_conda_forge mongodb mongodb
install_from_conda_forge syft syft
install_from_conda_forge node24 'nodejs=24'
install_base_image
echo "The lab is installed in $lab"
