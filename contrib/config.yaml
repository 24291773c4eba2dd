# A sample for `gcsfuse --config-file config.yaml BUCKET DIR`. Every key is optional, and a flag
# overrides its key. `man gcsfuse-config` lists the keys.

memory-limit: 512 # MiB

gcs-auth:
  # key-file: /etc/gcsfuse/key.json

file-system:
  temp-dir: /var/tmp
  fuse-options:
    - noexec
    # - allow_other
  # uid: 1000
  # file-mode: 0640 # the leading zero makes it octal

metadata-cache:
  ttl-secs: 60
  negative-ttl-secs: 5

logging:
  severity: info
  format: text
  # file-path: /var/log/gcsfuse.log
