"""Throwaway certificate authorities, made with the openssl command."""

import subprocess


def _make(directory, name, *options):
    cert, key = directory / f"{name}.pem", directory / f"{name}.key"
    command = ["openssl", "req", "-x509", "-noenc", "-days", "2", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-out", cert]
    subprocess.run([*command, "-keyout", key, *options], check=True, capture_output=True)
    return cert, key


class Authority:
    def __init__(self, directory, name):
        self.directory = directory
        self.cert, self.key = _make(directory, name)

    def issue(self, name):
        """The paths of a certificate for 127.0.0.1, good for either side, and of its key."""
        return _make(
            self.directory,
            name,
            *("-CA", self.cert, "-CAkey", self.key),
            *("-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"),
        )
