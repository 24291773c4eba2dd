# git archive --prefix=gcsfuse-c-0.1.0/ -o gcsfuse-c-0.1.0.tar.gz HEAD
# rpmbuild -tb gcsfuse-c-0.1.0.tar.gz
Name:           gcsfuse-c
Version:        0.1.0
Release:        1%{?dist}
Summary:        Mount Google Cloud Storage buckets as directories
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make autoconf protobuf-c-compiler
BuildRequires:  pkgconfig(fuse3) >= 3.10 pkgconfig(libuv) >= 1.40 pkgconfig(libcurl) >= 7.74
BuildRequires:  pkgconfig(glib-2.0) >= 2.66 pkgconfig(openssl) >= 1.1.1 pkgconfig(jansson)
BuildRequires:  pkgconfig(libnghttp2) pkgconfig(libprotobuf-c) pkgconfig(libisal)
BuildRequires:  pkgconfig(yaml-0.1) pkgconfig(zlib) pkgconfig(libsystemd)
Requires:       fuse3 ca-certificates mailcap
Provides:       gcsfuse
Conflicts:      gcsfuse

%description
A FUSE daemon that takes the command line, config file and fstab lines of
Google's gcsfuse. It moves large files over many connections with no tuning
and stays inside one memory limit. It is independent of Google.

%prep
%autosetup

%build
make configure
%configure --disable-option-checking
%make_build

%install
%make_install helperdir=%{_sbindir}

%posttrans
%{_prefix}/libexec/gcsfuse-c/after-install

%files
%license LICENSE
%{_bindir}/gcsfuse
%{_sbindir}/mount.gcsfuse
%{_sbindir}/mount.fuse.gcsfuse
%{_prefix}/lib/systemd/system/gcsfuse*.service
%{_prefix}/lib/systemd/system/remote-fs.target.wants/gcsfuse-shutdown.service
%{_prefix}/libexec/gcsfuse-c
%{_datadir}/bash-completion/completions/gcsfuse
%{_datadir}/doc/gcsfuse-c
%{_mandir}/man?/*gcsfuse*
