"""Responses as the Hugging Face Hub sends them."""

import hashlib

from support.loopback import Raw


def sent(status, body=b"", code="", commit=""):
    tag = hashlib.sha1(body).hexdigest()
    return Raw(status, body, {"ETag": tag, "X-Error-Code": code, "X-Repo-Commit": commit})
