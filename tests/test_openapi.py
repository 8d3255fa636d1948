"""Requests that schemathesis makes up from the service's own description."""

import subprocess
import sys
from pathlib import Path

from servers import ADMIN_KEY, Service


def test_no_request_causes_a_server_error_or_an_undescribed_reply(new_database, academy_files, tmp_path):
    with Service(tmp_path, *academy_files, "--retrain-events", 0, database=new_database()) as service:
        line = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {ADMIN_KEY}", "--seed", "0", "--max-examples", "20"),
            *("--checks", "not_a_server_error,status_code_conformance,response_schema_conformance"),
            *("--phases", "examples,coverage,fuzzing", "--exclude-path", "/v1/models/retrain"),
        ]
        result = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path)
        assert result.returncode == 0, result.stdout[-6000:] + service.log[-1000:]
        assert '"level": "error"' not in service.log
        assert service.items("learner-1")
