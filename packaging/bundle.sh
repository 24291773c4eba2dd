# For the scripts that ship gcsfuse with its libraries.

version_of() {
    "$1" --version | cut -d' ' -f3
}

# The paths of the shared libraries that a program loads, with the dynamic linker.
libraries_of() {
    ldd "$1" | grep -o '/[^ ]*'
}

# The Debian package that owns a file. dpkg may know it on either side of the /usr merge.
package_of() {
    local path
    path=$(realpath "$1")
    { dpkg-query --search "$path" "${path#/usr}" 2>/dev/null || true; } | sed -n '1s/[:,].*//p'
}

# Usage: copy_licences DIR PACKAGE...
copy_licences() {
    local dir=$1 package
    shift
    for package; do
        install -D -m 644 "/usr/share/doc/$package/copyright" "$dir/$package/copyright"
    done
    cp -RL /usr/share/common-licenses "$dir"
}

# The same files give the same bytes.
pack() {
    tar --create --sort=name --mtime="@${SOURCE_DATE_EPOCH:-0}" --owner=0 --group=0 \
        --numeric-owner "$@"
}
