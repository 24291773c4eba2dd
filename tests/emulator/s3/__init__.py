"""The S3 face: buckets of the kind `s3`, served beside the others."""
