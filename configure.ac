AC_PREREQ([2.69])
AC_INIT([gcsfuse-c], [0.1.0])
AC_CONFIG_SRCDIR([src/cli/options.h])

AC_PROG_CC
AC_CHECK_TOOL([AR], [ar])
AC_ARG_VAR([PKG_CONFIG], [path to pkg-config])
AC_CHECK_TOOL([PKG_CONFIG], [pkg-config])
AS_IF([test -z "$PKG_CONFIG"],
      [AC_MSG_ERROR([pkg-config is missing; on Debian: apt-get install pkg-config])])

dnl NEED_LIBRARY(pkg-config module, oldest version, Debian package)
dnl Only records a miss, so that one run names everything that is missing.
AC_DEFUN([NEED_LIBRARY], [
    AC_MSG_CHECKING([for $1 >= $2])
    AS_IF([$PKG_CONFIG --atleast-version=$2 $1],
          [AC_MSG_RESULT([yes]); modules="$modules $1"],
          [AC_MSG_RESULT([no]); missing="$missing $1 (>= $2)"; packages="$packages $3"])])

modules= missing= packages=
NEED_LIBRARY([fuse3], [3.10], [libfuse3-dev])
NEED_LIBRARY([libuv], [1.40], [libuv1-dev])
NEED_LIBRARY([libcurl], [7.74], [libcurl4-openssl-dev])
NEED_LIBRARY([libprotobuf-c], [1.3], [libprotobuf-c-dev])
NEED_LIBRARY([openssl], [1.1.1], [libssl-dev])
NEED_LIBRARY([libnghttp2], [1.43], [libnghttp2-dev])
NEED_LIBRARY([jansson], [2.13], [libjansson-dev])
NEED_LIBRARY([glib-2.0], [2.66], [libglib2.0-dev])
NEED_LIBRARY([zlib], [1.2], [zlib1g-dev])
NEED_LIBRARY([libsystemd], [245], [libsystemd-dev])
NEED_LIBRARY([libisal], [2.30], [libisal-dev])
NEED_LIBRARY([yaml-0.1], [0.2.2], [libyaml-dev])
AC_CHECK_PROG([PROTOC_C], [protoc-c], [protoc-c])
AS_IF([test -z "$PROTOC_C"],
      [missing="$missing protoc-c"; packages="$packages protobuf-c-compiler"])
AS_IF([test -n "$missing"],
      [AC_MSG_ERROR([missing libraries:$missing; on Debian: apt-get install$packages])])

dnl Only old libraries get this header, so that it cannot hide a missing #include.
AS_IF([$PKG_CONFIG --exists 'fuse3 >= 3.13 libcurl >= 7.87 glib-2.0 >= 2.72' \
           'openssl >= 3 libnghttp2 >= 1.50'],
      [compat=], [compat='-include src/compat.h'])
dnl What later versions deprecate has no successor in the oldest.
AS_IF([$PKG_CONFIG --exists 'glib-2.0 >= 2.82'],
      [compat="$compat -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74"])

dnl The Makefile is written by hand; this is all it learns from configure.
AS_MKDIR_P(["$srcdir/build"])
test "$prefix" = NONE && prefix=$ac_default_prefix
test "$exec_prefix" = NONE && exec_prefix='${prefix}'
cat >"$srcdir/build/config.mk" <<END
CONFIGURE_ARGS = $ac_configure_args
VERSION = $PACKAGE_VERSION
CC = $CC
AR = $AR
PKG_CONFIG = $PKG_CONFIG
PROTOC_C = $PROTOC_C
CPPFLAGS = $CPPFLAGS
CFLAGS = $CFLAGS
LDFLAGS = $LDFLAGS
LIBRARY_CFLAGS = $($PKG_CONFIG --cflags $modules) $compat
LIBS = $($PKG_CONFIG --libs $modules) -lm $LIBS
prefix = $prefix
exec_prefix = $exec_prefix
bindir = $bindir
datarootdir = $datarootdir
mandir = $mandir
END
AC_OUTPUT
