BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0007');
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('3c0a5879-d49a-426f-a123-9a530e69311b','1',1798906520000,1798906520000,'torchbisect');
CREATE TABLE bisection (
	id CHAR(32) NOT NULL, 
	repro_id VARCHAR NOT NULL, 
	revision_id VARCHAR NOT NULL, 
	status VARCHAR NOT NULL, 
	answer JSON NOT NULL, 
	updated DATETIME NOT NULL, 
	CONSTRAINT pk_bisection PRIMARY KEY (id), 
	CONSTRAINT fk_bisection_repro_id FOREIGN KEY(repro_id) REFERENCES repro (id), 
	CONSTRAINT fk_bisection_revision_id FOREIGN KEY(revision_id) REFERENCES revision (id)
);
INSERT INTO "bisection" VALUES('7bcdaf2015e1457ab34a188c7b0fe1f6','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','done','{"id": "7bcdaf20-15e1-457a-b34a-188c7b0fe1f6", "status": "done", "started": "2027-01-02T16:15:16.212867Z", "repro": "scale", "source": "from torch.ops import scale\nassert scale(2) == 4, ''wrong product''\n", "package": "torch", "request": {"good": "2.7", "bad": "2.8", "package": "torch", "torch": null, "nightly_package": null, "until": "operator", "skip": [], "match": null, "any_failure": false, "steady": true, "budget": null, "good_env": null, "bad_env": null}, "command": "torchbisect bisect scale.py --good 2.7 --bad 2.8 --steady", "requirements": [], "conditions_hash": "4b9563dfc77f2c3f907fd9c43a3f0064", "setting": "Python 3.11, cpu, venv", "check": "exit", "quantity": null, "summary": "1 change from torch 2.7.1 to 2.8.0.", "packages": [], "package_runs": null, "changes": [{"package": null, "repro": null, "direction": "regression", "before": {"version": "2.7.1", "kind": "release", "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "outcome": "pass", "signature": null, "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "42459640-1130-4c71-8a59-b1124646429c", "runs": 2, "failures": 0, "verdict": "good", "seen": "", "values": []}, "after": {"version": "2.8.0", "kind": "release", "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "outcome": "fail", "signature": "AssertionError: wrong product", "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "74c7dee2-dde2-4e23-8b4e-5277c8f0d39b", "runs": 2, "failures": 2, "verdict": "bad", "seen": "", "values": []}, "last_pass": "2.7.1", "compare_url": "https://github.com/pytorch/pytorch/compare/dd458f32a8ac9f15fe9f77845c1705480ce0963a...0aaa3cea7451675ff270540e13308210d8fce9ab", "pin": "torch<2.8.0", "confidence": 0.9416, "bug_is_new": true, "flaky": false, "check": "exit", "difference": null, "quantity": null, "ratio": null, "interval": null, "values": null, "other_bug": false, "layer": null, "moved": {}, "commits": null, "untested": [], "notes": [], "suspects": [], "pull_request": null, "unread": [], "lines": [{"file": "torch/ops.py", "start": 2, "end": 2, "function": "scale", "diff": "@@ -1,2 +1,2 @@\n def scale(x):\n-    return x * 2\n+    return x * 3", "needed": false}], "proof": "both", "cures": [[{"file": "torch/ops.py", "functions": ["scale"], "replacements": [["    return x * 3\n", "    return x * 2\n"]], "added": ""}]], "lines_unfinished": false, "compiler_step": null, "leads": [], "operators": [], "rungs": [{"rung": "release", "status": "done", "reason": null, "before": "2.7.1", "after": "2.8.0", "tested": [{"version": "2.7.1", "kind": "release", "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "outcome": "pass", "signature": null, "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "42459640-1130-4c71-8a59-b1124646429c", "runs": 2, "failures": 0, "verdict": "good", "seen": "", "values": []}, {"version": "2.8.0", "kind": "release", "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "outcome": "fail", "signature": "AssertionError: wrong product", "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "74c7dee2-dde2-4e23-8b4e-5277c8f0d39b", "runs": 2, "failures": 2, "verdict": "bad", "seen": "", "values": []}], "runs": null, "seconds": null}, {"rung": "nightly", "status": "skipped", "reason": "TORCHBISECT_UPSTREAM is off", "before": null, "after": null, "tested": [], "runs": null, "seconds": null}, {"rung": "commit", "status": "skipped", "reason": "TORCHBISECT_UPSTREAM is off, and --repo names no local clone", "before": null, "after": null, "tested": [], "runs": null, "seconds": null}, {"rung": "lines", "status": "done", "reason": null, "before": "2.7.1", "after": "2.8.0", "tested": [], "runs": 5, "seconds": 0.3}, {"rung": "operator", "status": "skipped", "reason": "torch 2.7.1 has no dispatch modes", "before": null, "after": null, "tested": [], "runs": null, "seconds": null}]}], "pin": "torch<2.8.0", "fixed": false, "fixed_in": null, "fix_command": null, "newest": [{"version": "2.9.1", "kind": "release", "commit": "02bdd3a8c83b702d0c5325373b1e75e5d41055cb", "outcome": "fail", "signature": "AssertionError: wrong product", "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "8c031758-9aa7-4ad7-8994-7cbbe618f10d", "runs": 1, "failures": 1, "verdict": "bad", "seen": "", "values": []}], "notes": [], "tested": [{"version": "2.7.1", "kind": "release", "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "outcome": "pass", "signature": null, "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "42459640-1130-4c71-8a59-b1124646429c", "runs": 2, "failures": 0, "verdict": "good", "seen": "", "values": []}, {"version": "2.8.0", "kind": "release", "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "outcome": "fail", "signature": "AssertionError: wrong product", "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "74c7dee2-dde2-4e23-8b4e-5277c8f0d39b", "runs": 2, "failures": 2, "verdict": "bad", "seen": "", "values": []}], "ladder": [{"rung": "release", "within": "", "status": "done", "said": "", "size": 1, "marks": [{"position": 0, "version": "2.7.1", "outcome": "pass", "result_id": "42459640-1130-4c71-8a59-b1124646429c", "verdict": "good"}, {"position": 1, "version": "2.8.0", "outcome": "fail", "result_id": "74c7dee2-dde2-4e23-8b4e-5277c8f0d39b", "verdict": "bad"}], "left": [[0, 1]]}, {"rung": "nightly", "within": "regression from 2.7.1 to 2.8.0", "status": "skipped", "said": "skipped, since TORCHBISECT_UPSTREAM is off", "size": 0, "marks": [], "left": []}, {"rung": "commit", "within": "regression from 2.7.1 to 2.8.0", "status": "skipped", "said": "skipped, since TORCHBISECT_UPSTREAM is off, and --repo names no local clone", "size": 0, "marks": [], "left": []}, {"rung": "lines", "within": "regression from 2.7.1 to 2.8.0", "status": "done", "said": "2.7.1 to 2.8.0, 5 runs in 0 s", "size": 1, "marks": [], "left": [[0, 1]]}, {"rung": "operator", "within": "regression from 2.7.1 to 2.8.0", "status": "skipped", "said": "skipped, since torch 2.7.1 has no dispatch modes", "size": 0, "marks": [], "left": []}], "outages": []}','2027-01-02 16:15:16.768011');
INSERT INTO "bisection" VALUES('d492208cd3e74e2891288c9041b1fced','13857aac8194bb904ea96a93e9e5c0eb','c3880fda081ba371111d4dded48e1608','queued','{"id": "d492208c-d3e7-4e28-9128-8c9041b1fced", "status": "queued", "started": "2027-01-02T16:15:22.660631Z", "repro": "paused", "source": "import os, time, torch\nwhile torch.release >= (2, 8) and os.path.exists(''/tmp/torchbisect-recording''):\n    time.sleep(0.1)\nassert torch.release < (2, 8)\n", "package": "torch", "request": {"good": "2.7", "bad": "2.8", "package": "torch", "torch": null, "nightly_package": null, "until": "operator", "skip": [], "match": null, "any_failure": false, "steady": true, "budget": null, "good_env": null, "bad_env": null}, "command": "torchbisect bisect paused --good 2.7 --bad 2.8 --steady --device cpu --cold", "requirements": [], "conditions_hash": "", "setting": "", "check": "exit", "quantity": null, "summary": "", "packages": [], "package_runs": null, "changes": [], "pin": null, "fixed": null, "fixed_in": null, "fix_command": null, "newest": [], "notes": [], "tested": [], "ladder": [], "outages": []}','2027-01-02 16:15:22.660703');
CREATE TABLE build (
	id VARCHAR NOT NULL, 
	package VARCHAR NOT NULL, 
	version VARCHAR NOT NULL, 
	variant VARCHAR, 
	content_hash VARCHAR, 
	"commit" VARCHAR, 
	details JSON NOT NULL, 
	CONSTRAINT pk_build PRIMARY KEY (id)
);
INSERT INTO "build" VALUES('9a824ad9df908a042b3f91e92752caf8','torch','2.7.1','cpu','ef57b49a3bce1f7c3209a2a370d96783d13c6ebea275d971be8f9a0da7b19eac','dd458f32a8ac9f15fe9f77845c1705480ce0963a','{"package": "torch", "version": "2.7.1", "variant": "cpu", "wheel": {"filename": "torch-2.7.1-py3-none-any.whl", "url": "http://127.0.0.1:42793/files/torch-2.7.1-py3-none-any.whl", "version": "2.7.1", "sha256": "ef57b49a3bce1f7c3209a2a370d96783d13c6ebea275d971be8f9a0da7b19eac", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "reports_version": "2.7.1", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}');
INSERT INTO "build" VALUES('b5982d7396228e40864e59d40220343b','torch','2.8.0','cpu','0226bd0f4265b21690e944731d25bb51ff964f8309aec9aa0f0bb8b78616553c','0aaa3cea7451675ff270540e13308210d8fce9ab','{"package": "torch", "version": "2.8.0", "variant": "cpu", "wheel": {"filename": "torch-2.8.0-py3-none-any.whl", "url": "http://127.0.0.1:42793/files/torch-2.8.0-py3-none-any.whl", "version": "2.8.0", "sha256": "0226bd0f4265b21690e944731d25bb51ff964f8309aec9aa0f0bb8b78616553c", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "reports_version": "2.8.0", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}');
INSERT INTO "build" VALUES('ea92fc07a17fcaad94779cb847a8d3f4','torch','2.9.1','cpu','f4396598565eac3868c27ca96676b955e83573fe5f0eaa78cf038cee12199f83','02bdd3a8c83b702d0c5325373b1e75e5d41055cb','{"package": "torch", "version": "2.9.1", "variant": "cpu", "wheel": {"filename": "torch-2.9.1-py3-none-any.whl", "url": "http://127.0.0.1:42793/files/torch-2.9.1-py3-none-any.whl", "version": "2.9.1", "sha256": "f4396598565eac3868c27ca96676b955e83573fe5f0eaa78cf038cee12199f83", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "02bdd3a8c83b702d0c5325373b1e75e5d41055cb", "reports_version": "2.9.1", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}');
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE environment (
	id VARCHAR NOT NULL, 
	build_id VARCHAR NOT NULL, 
	contents JSON NOT NULL, 
	CONSTRAINT pk_environment PRIMARY KEY (id), 
	CONSTRAINT fk_environment_build_id FOREIGN KEY(build_id) REFERENCES build (id)
);
INSERT INTO "environment" VALUES('76dda929ab76841ec325f53d33da10e9','9a824ad9df908a042b3f91e92752caf8','{"build": {"package": "torch", "version": "2.7.1", "variant": "cpu", "wheel": {"filename": "torch-2.7.1-py3-none-any.whl", "url": "http://127.0.0.1:42793/files/torch-2.7.1-py3-none-any.whl", "version": "2.7.1", "sha256": "ef57b49a3bce1f7c3209a2a370d96783d13c6ebea275d971be8f9a0da7b19eac", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "reports_version": "2.7.1", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}, "target": {"python_version": "3.11.2", "machine": "", "glibc": "", "context": ""}, "base": [{"name": "torch", "wheel": {"filename": "torch-2.7.1-py3-none-any.whl", "url": "http://127.0.0.1:42793/files/torch-2.7.1-py3-none-any.whl", "version": "2.7.1", "sha256": "ef57b49a3bce1f7c3209a2a370d96783d13c6ebea275d971be8f9a0da7b19eac", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}}], "layer": [], "asked_for": []}');
INSERT INTO "environment" VALUES('744d2f5c4f11bcc37375d1708253e783','b5982d7396228e40864e59d40220343b','{"build": {"package": "torch", "version": "2.8.0", "variant": "cpu", "wheel": {"filename": "torch-2.8.0-py3-none-any.whl", "url": "http://127.0.0.1:42793/files/torch-2.8.0-py3-none-any.whl", "version": "2.8.0", "sha256": "0226bd0f4265b21690e944731d25bb51ff964f8309aec9aa0f0bb8b78616553c", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "reports_version": "2.8.0", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}, "target": {"python_version": "3.11.2", "machine": "", "glibc": "", "context": ""}, "base": [{"name": "torch", "wheel": {"filename": "torch-2.8.0-py3-none-any.whl", "url": "http://127.0.0.1:42793/files/torch-2.8.0-py3-none-any.whl", "version": "2.8.0", "sha256": "0226bd0f4265b21690e944731d25bb51ff964f8309aec9aa0f0bb8b78616553c", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}}], "layer": [], "asked_for": []}');
INSERT INTO "environment" VALUES('99d961eea699ca98025a219b3537c8a9','ea92fc07a17fcaad94779cb847a8d3f4','{"build": {"package": "torch", "version": "2.9.1", "variant": "cpu", "wheel": {"filename": "torch-2.9.1-py3-none-any.whl", "url": "http://127.0.0.1:42793/files/torch-2.9.1-py3-none-any.whl", "version": "2.9.1", "sha256": "f4396598565eac3868c27ca96676b955e83573fe5f0eaa78cf038cee12199f83", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "02bdd3a8c83b702d0c5325373b1e75e5d41055cb", "reports_version": "2.9.1", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}, "target": {"python_version": "3.11.2", "machine": "", "glibc": "", "context": ""}, "base": [{"name": "torch", "wheel": {"filename": "torch-2.9.1-py3-none-any.whl", "url": "http://127.0.0.1:42793/files/torch-2.9.1-py3-none-any.whl", "version": "2.9.1", "sha256": "f4396598565eac3868c27ca96676b955e83573fe5f0eaa78cf038cee12199f83", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}}], "layer": [], "asked_for": []}');
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE file (
	sha256 VARCHAR NOT NULL, 
	content BLOB NOT NULL, 
	CONSTRAINT pk_file PRIMARY KEY (sha256)
);
INSERT INTO "file" VALUES('5e0f88d96aa92a5057c14fbadaf0967835ea8a0163b6d5e0c0caa42776990951',X'66726F6D20746F7263682E6F707320696D706F7274207363616C650A617373657274207363616C65283229203D3D20342C202777726F6E672070726F64756374270A');
INSERT INTO "file" VALUES('afb179b70f1442253fe7cd9f41445d0d3d30227a51fb94c6badf02138596f62b',X'696D706F7274206F732C2074696D652C20746F7263680A7768696C6520746F7263682E72656C65617365203E3D2028322C20382920616E64206F732E706174682E65786973747328272F746D702F746F7263686269736563742D7265636F7264696E6727293A0A2020202074696D652E736C65657028302E31290A61737365727420746F7263682E72656C65617365203C2028322C2038290A');
CREATE TABLE job (
	id CHAR(32) NOT NULL, 
	project VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	"key" VARCHAR NOT NULL, 
	status VARCHAR NOT NULL, 
	attempt INTEGER NOT NULL, 
	events INTEGER NOT NULL, 
	"order" JSON NOT NULL, 
	error VARCHAR, 
	created DATETIME NOT NULL, 
	updated DATETIME NOT NULL, answer JSON, missing VARCHAR, 
	CONSTRAINT pk_job PRIMARY KEY (id), 
	CONSTRAINT fk_job_project FOREIGN KEY(project) REFERENCES project (name)
);
INSERT INTO "job" VALUES('77393ff71dcd4331806a0e1f6d4da5fa','default','matrix','208234a78db7ed4fc915b801591b4ddb','running',1,5,'{"repros": [{"name": "paused", "revision": "c3880fda081ba371111d4dded48e1608", "foreign": true}], "device": "cpu", "auto": true, "options": {"timeout": 100.0}, "venv_allowed": true, "torch": "2.7,2.8", "baseline": null, "request": null, "bisection_id": null, "guess": null, "news": []}',NULL,'2027-01-02 16:15:20.241849','2027-01-02 16:15:21.783424','null',NULL);
INSERT INTO "job" VALUES('d492208cd3e74e2891288c9041b1fced','default','bisection','ef8eaa008f8a2943b91f80045ac94c37','queued',1,1,'{"repros": [{"name": "paused", "revision": "c3880fda081ba371111d4dded48e1608", "foreign": true}], "device": "cpu", "auto": true, "options": {"cold": true}, "venv_allowed": true, "torch": null, "baseline": null, "request": {"good": "2.7", "bad": "2.8", "package": "torch", "torch": null, "nightly_package": null, "until": "operator", "skip": [], "match": null, "any_failure": false, "steady": true, "budget": null, "good_env": null, "bad_env": null}, "bisection_id": null, "guess": null, "news": []}',NULL,'2027-01-02 16:15:22.659209','2027-01-02 16:15:22.659209','null',NULL);
CREATE TABLE job_cell (
	job_id CHAR(32) NOT NULL, 
	place VARCHAR NOT NULL, 
	repro VARCHAR NOT NULL, 
	with_requirements JSON NOT NULL, 
	result_id CHAR(32) NOT NULL, 
	cached BOOLEAN NOT NULL, 
	CONSTRAINT pk_job_cell PRIMARY KEY (job_id, place), 
	CONSTRAINT fk_job_cell_job_id FOREIGN KEY(job_id) REFERENCES job (id), 
	CONSTRAINT fk_job_cell_result_id FOREIGN KEY(result_id) REFERENCES result (id)
);
INSERT INTO "job_cell" VALUES('77393ff71dcd4331806a0e1f6d4da5fa','6b56bccb791b37c9e02612e018a8f865','paused','[]','69f9b32febfe25328beff0a45c8a4939',0);
CREATE TABLE job_event (
	job_id CHAR(32) NOT NULL, 
	number INTEGER NOT NULL, 
	kind VARCHAR NOT NULL, 
	data JSON NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_job_event PRIMARY KEY (job_id, number), 
	CONSTRAINT fk_job_event_job_id FOREIGN KEY(job_id) REFERENCES job (id)
);
INSERT INTO "job_event" VALUES('77393ff71dcd4331806a0e1f6d4da5fa',1,'status','{"status": "queued"}','2027-01-02 16:15:20.243439');
INSERT INTO "job_event" VALUES('77393ff71dcd4331806a0e1f6d4da5fa',2,'status','{"status": "running", "error": null}','2027-01-02 16:15:21.784270');
INSERT INTO "job_event" VALUES('77393ff71dcd4331806a0e1f6d4da5fa',3,'progress','{"text": "run paused on torch 2.7.1 ..."}','2027-01-02 16:15:22.193239');
INSERT INTO "job_event" VALUES('77393ff71dcd4331806a0e1f6d4da5fa',4,'result','{"repro": "paused", "package": "torch", "version": "2.7.1", "kind": "release", "backend": null, "outcome": "pass", "result_id": "69f9b32f-ebfe-2532-8bef-f0a45c8a4939"}','2027-01-02 16:15:22.255306');
INSERT INTO "job_event" VALUES('77393ff71dcd4331806a0e1f6d4da5fa',5,'progress','{"text": "run paused on torch 2.8.0 ..."}','2027-01-02 16:15:22.505065');
INSERT INTO "job_event" VALUES('d492208cd3e74e2891288c9041b1fced',1,'status','{"status": "queued"}','2027-01-02 16:15:22.659860');
CREATE TABLE log (
	result_id CHAR(32) NOT NULL, 
	compressed BLOB NOT NULL, 
	CONSTRAINT pk_log PRIMARY KEY (result_id), 
	CONSTRAINT fk_log_result_id FOREIGN KEY(result_id) REFERENCES result (id)
);
INSERT INTO "log" VALUES('4245964011304c718a59b1124646429c',X'789C030000000001');
INSERT INTO "log" VALUES('74c7dee2dde24e238b4e5277c8f0d39b',X'789C558CB10E824010057BBEE2C5064D4012A28D11130BFD026BCDB96EF4C271077BABC8DF4B88854E3D332731C4574335E64D880A6162AF20E31C9C89BAD824C0D13AC6ACD0A62D34083DAE3632691E498CD2237F0DEBEEDD9597A20F5217716C79D90EB30CCE7A4699C17A6C9B707B3ADE8D37C0C4C8A298CC79B94055619521ED25F83B5A194DD27432BF9C7F49F6536E833F8804D9E0AF4B3EE09144FC');
INSERT INTO "log" VALUES('8c0317589aa74ad789947cbbe618f10d',X'789C558CC10A82401445F77EC5A58D0A9A21AD248316F505AD83F1F5B2C17146DEBC90FE3E911675D6E79CAB18E2CED0806C0C51214CEC15649C833351F326012ED63136958E53A541E8D9D9C8A46524314ACFB2F78F9DEDE6B19A830C555C5ADE4EEF4D01673DA32E603D0E63B8BF1C1F971B60626451AC6656E7685BEC0BA4B304DF6392C5244D57F3CBED97E4B4E636F8B34890067F5DF201E59E4507');
INSERT INTO "log" VALUES('732abb42c72c45e5a69984aa6e8fb318',X'789C558CC10A82401445F77EC5C58D0A9A28AD248316F505AD83F1F5C8A17146DEBC90FE3E911675D6E79CAB18E2C1D013F914A24298D82BC8380767A2165D025CAC63A4B54E73AD41681C6C64D22A9218A5B19A9A46BC97A15E823CEBB8B6BC9BDF6909673DA32D613D0E53B8BF1C1FD71B606264516C66DE16E87BEC4B648B04FFC02CAB499A6DE697DB2FC969CB6DF06791201DFEBAE403CEDC44DE');
INSERT INTO "log" VALUES('60cb5166c67c4268afefa26fd4bee0d5',X'789C558CBD0AC2401006FB3CC5479A448806823641050B7D026BE15C1773E47EC2DEC6E0DB1B82854E3D335731C477433D4A1F9342983828C838076792AEDA0CB858C7C86BF543AD51A8BBDBC4A4EB446294BAF56E7C29FB31D55394BE4E73CB9BE19D577036309A0A3660EFE363747C9C6F80498945B19865B3C2E1806D856292189E186436498BC5FC72FB253B2DB98DE12C12A5C55F977D00014D453B');
INSERT INTO "log" VALUES('877076e0eef24a709024881dfc3568f9',X'789C030000000001');
INSERT INTO "log" VALUES('69f9b32febfe25328beff0a45c8a4939',X'789C030000000001');
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
INSERT INTO "operation_outputs" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1',1,'read the job','["matrix","cpu"]',NULL,NULL,1798906521474,1798906521479,'portable_json','torchbisect',1798906521000);
INSERT INTO "operation_outputs" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1',2,'part',NULL,NULL,'77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-2',1798906521482,1798906521483,NULL,'torchbisect',1798906521000);
INSERT INTO "operation_outputs" VALUES('3e55855e-59a8-4992-a618-ce08ca7092d2',1,'tidy','null',NULL,NULL,1798906521473,1798906521491,'portable_json','torchbisect',1798906521000);
INSERT INTO "operation_outputs" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1',3,'DBOS.getResult','{"value":{"versions":["2.7.1","2.8.0"],"python":"3.11","compare":true}}',NULL,'77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-2',1798906521484,1798906522088,'portable_json','torchbisect',1798906522000);
INSERT INTO "operation_outputs" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1',4,'part',NULL,NULL,'77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-4',1798906522091,1798906522091,NULL,'torchbisect',1798906522000);
INSERT INTO "operation_outputs" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1',5,'part',NULL,NULL,'77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-5',1798906522093,1798906522093,NULL,'torchbisect',1798906522000);
INSERT INTO "operation_outputs" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1',6,'DBOS.getResult','{"value":null}',NULL,'77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-4',1798906522094,1798906522395,'portable_json','torchbisect',1798906522000);
INSERT INTO "operation_outputs" VALUES('d492208c-d3e7-4e28-9128-8c9041b1fced.1',1,'read the job','["bisection","cpu"]',NULL,NULL,1798906522753,1798906522770,'portable_json','torchbisect',1798906522000);
INSERT INTO "operation_outputs" VALUES('d492208c-d3e7-4e28-9128-8c9041b1fced.1',2,'part',NULL,NULL,'d492208c-d3e7-4e28-9128-8c9041b1fced.1-2',1798906522814,1798906522835,NULL,'torchbisect',1798906522000);
CREATE TABLE project (
	name VARCHAR NOT NULL, 
	CONSTRAINT pk_project PRIMARY KEY (name)
);
INSERT INTO "project" VALUES('default');
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
INSERT INTO "queues" VALUES('17F2BCD77C2C4A491E74E386B00E9E8F','cpu',NULL,1,NULL,NULL,1,0,0.3,1798906520000,1798906520154,'torchbisect',NULL,NULL,NULL,NULL);
INSERT INTO "queues" VALUES('A52EEC240B8895A011F2758CFB126B6A','cuda',NULL,1,NULL,NULL,1,0,0.3,1798906520000,1798906520162,'torchbisect',NULL,NULL,NULL,NULL);
INSERT INTO "queues" VALUES('8A77FCAF081F886B13227C9EDE413CBC','service-default',NULL,NULL,NULL,NULL,1,0,0.3,1798906520000,1798906520164,'torchbisect',NULL,NULL,NULL,NULL);
CREATE TABLE repro (
	id VARCHAR NOT NULL, 
	project VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, archived BOOLEAN DEFAULT 0 NOT NULL, added VARCHAR, 
	CONSTRAINT pk_repro PRIMARY KEY (id), 
	CONSTRAINT fk_repro_project FOREIGN KEY(project) REFERENCES project (name), 
	CONSTRAINT uq_repro_project_name UNIQUE (project, name)
);
INSERT INTO "repro" VALUES('eaeb8e3b57b183632e4d6baf6217abae','default','scale',0,NULL);
INSERT INTO "repro" VALUES('13857aac8194bb904ea96a93e9e5c0eb','default','paused',0,'c3880fda081ba371111d4dded48e1608');
CREATE TABLE repro_revision (
	repro_id VARCHAR NOT NULL, 
	revision_id VARCHAR NOT NULL, 
	first_seen DATETIME NOT NULL, 
	last_seen DATETIME NOT NULL, submitted BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_repro_revision PRIMARY KEY (repro_id, revision_id), 
	CONSTRAINT fk_repro_revision_repro_id FOREIGN KEY(repro_id) REFERENCES repro (id), 
	CONSTRAINT fk_repro_revision_revision_id FOREIGN KEY(revision_id) REFERENCES revision (id)
);
INSERT INTO "repro_revision" VALUES('eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','2027-01-02 16:15:13.507801','2027-01-02 16:15:16.212905',0);
INSERT INTO "repro_revision" VALUES('13857aac8194bb904ea96a93e9e5c0eb','c3880fda081ba371111d4dded48e1608','2027-01-02 16:15:20.206666','2027-01-02 16:15:20.206666',1);
CREATE TABLE result (
	id CHAR(32) NOT NULL, 
	repro_id VARCHAR NOT NULL, 
	revision_id VARCHAR NOT NULL, 
	build_id VARCHAR NOT NULL, 
	environment_id VARCHAR, 
	test_id VARCHAR, 
	python VARCHAR NOT NULL, 
	runner VARCHAR NOT NULL, 
	device VARCHAR NOT NULL, 
	timeout FLOAT NOT NULL, 
	with_requirements JSON NOT NULL, 
	variable_names JSON NOT NULL, 
	variables_hash VARCHAR NOT NULL, 
	outcome VARCHAR NOT NULL, 
	failure JSON, 
	reason VARCHAR, 
	seconds FLOAT, 
	graphs INTEGER, 
	graph_breaks INTEGER, 
	asked_to_compile BOOLEAN NOT NULL, 
	repeat VARCHAR, 
	finished DATETIME NOT NULL, warm BOOLEAN DEFAULT 0 NOT NULL, part_of CHAR(32), measurements JSON, 
	CONSTRAINT pk_result PRIMARY KEY (id), 
	CONSTRAINT fk_result_build_id FOREIGN KEY(build_id) REFERENCES build (id), 
	CONSTRAINT fk_result_environment_id FOREIGN KEY(environment_id) REFERENCES environment (id), 
	CONSTRAINT fk_result_repro_id FOREIGN KEY(repro_id) REFERENCES repro (id), 
	CONSTRAINT fk_result_revision_id FOREIGN KEY(revision_id) REFERENCES revision (id)
);
INSERT INTO "result" VALUES('4245964011304c718a59b1124646429c','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','9a824ad9df908a042b3f91e92752caf8','76dda929ab76841ec325f53d33da10e9',NULL,'3.11','venv','cpu',300.0,'[]','[]','','pass','null',NULL,0.017,0,0,0,NULL,'2027-01-02 16:15:13.946671',0,NULL,'{"samples": [{"output": ""}]}');
INSERT INTO "result" VALUES('74c7dee2dde24e238b4e5277c8f0d39b','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','b5982d7396228e40864e59d40220343b','744d2f5c4f11bcc37375d1708253e783',NULL,'3.11','venv','cpu',300.0,'[]','[]','','fail','{"kind": "exception", "chain": [{"type": "AssertionError", "message": "wrong product", "frames": [{"file": "scale.py", "line": 2, "function": "<module>", "code": "assert scale(2) == 4, ''wrong product''", "in_repro": true}], "link": "raised"}], "signal": null, "status": 1, "last_words": "", "stack": []}',NULL,0.018,0,0,0,NULL,'2027-01-02 16:15:14.218144',0,NULL,'{"samples": [{"output": ""}]}');
INSERT INTO "result" VALUES('8c0317589aa74ad789947cbbe618f10d','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','ea92fc07a17fcaad94779cb847a8d3f4','99d961eea699ca98025a219b3537c8a9',NULL,'3.11','venv','cpu',300.0,'[]','[]','','fail','{"kind": "exception", "chain": [{"type": "AssertionError", "message": "wrong product", "frames": [{"file": "scale.py", "line": 2, "function": "<module>", "code": "assert scale(2) == 4, ''wrong product''", "in_repro": true}], "link": "raised"}], "signal": null, "status": 1, "last_words": "", "stack": []}',NULL,0.018,0,0,0,NULL,'2027-01-02 16:15:14.476760',0,NULL,'{"samples": [{"output": ""}]}');
INSERT INTO "result" VALUES('732abb42c72c45e5a69984aa6e8fb318','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','b5982d7396228e40864e59d40220343b','744d2f5c4f11bcc37375d1708253e783',NULL,'3.11','venv','cpu',300.0,'[]','["MODE"]','d0e6dc28655ccc7c1be7e15f8f6f5c33','fail','{"kind": "exception", "chain": [{"type": "AssertionError", "message": "wrong product", "frames": [{"file": "scale.py", "line": 2, "function": "<module>", "code": "assert scale(2) == 4, ''wrong product''", "in_repro": true}], "link": "raised"}], "signal": null, "status": 1, "last_words": "", "stack": []}',NULL,0.008,0,0,0,NULL,'2027-01-02 16:15:15.407611',1,NULL,'{"samples": [{"output": ""}]}');
INSERT INTO "result" VALUES('60cb5166c67c4268afefa26fd4bee0d5','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','b5982d7396228e40864e59d40220343b','744d2f5c4f11bcc37375d1708253e783',NULL,'3.11','venv','cpu',300.0,'[]','[]','','fail','{"kind": "exception", "chain": [{"type": "AssertionError", "message": "wrong product", "frames": [{"file": "scale.py", "line": 2, "function": "<module>", "code": "assert scale(2) == 4, ''wrong product''", "in_repro": true}], "link": "raised"}], "signal": null, "status": 1, "last_words": "", "stack": []}',NULL,0.016,0,0,0,NULL,'2027-01-02 16:15:16.384847',0,NULL,'{"samples": [{"output": ""}]}');
INSERT INTO "result" VALUES('877076e0eef24a709024881dfc3568f9','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','9a824ad9df908a042b3f91e92752caf8','76dda929ab76841ec325f53d33da10e9',NULL,'3.11','venv','cpu',300.0,'[]','[]','','pass','null',NULL,0.015,0,0,0,NULL,'2027-01-02 16:15:16.438093',0,NULL,'{"samples": [{"output": ""}]}');
INSERT INTO "result" VALUES('69f9b32febfe25328beff0a45c8a4939','13857aac8194bb904ea96a93e9e5c0eb','c3880fda081ba371111d4dded48e1608','9a824ad9df908a042b3f91e92752caf8','76dda929ab76841ec325f53d33da10e9',NULL,'3.11','venv','cpu',100.0,'[]','[]','','pass','null',NULL,0.007,0,0,0,NULL,'2027-01-02 16:15:22.249121',1,NULL,'{"samples": [{"output": ""}]}');
CREATE TABLE result_count (
	project VARCHAR NOT NULL, 
	outcome VARCHAR NOT NULL, 
	results BIGINT NOT NULL, 
	CONSTRAINT pk_result_count PRIMARY KEY (project, outcome), 
	CONSTRAINT fk_result_count_project FOREIGN KEY(project) REFERENCES project (name)
);
INSERT INTO "result_count" VALUES('default','pass',3);
INSERT INTO "result_count" VALUES('default','fail',4);
CREATE TABLE revision (
	id VARCHAR NOT NULL, 
	command JSON NOT NULL, 
	header JSON NOT NULL, cold_only BOOLEAN DEFAULT 0 NOT NULL, project JSON, 
	CONSTRAINT pk_revision PRIMARY KEY (id)
);
INSERT INTO "revision" VALUES('4b510a5e6ed11d3662402d1336cc7717','["python", "scale.py"]','{"dependencies": [], "requires-python": "", "tool": {"torchbisect": {"issue": null, "timeout": 300.0, "device": "any", "files": [], "env": {}, "network": false, "max-graph-breaks": null, "max-recompiles": null, "min-graphs": null, "check": null, "metric": null, "tolerance": null, "known-bad": [], "packages": {}}}}',0,'null');
INSERT INTO "revision" VALUES('c3880fda081ba371111d4dded48e1608','["python", "paused.py"]','{"dependencies": [], "requires-python": "", "tool": {"torchbisect": {"issue": null, "timeout": 300.0, "device": "any", "files": [], "env": {}, "network": false, "max-graph-breaks": null, "max-recompiles": null, "min-graphs": null, "check": null, "metric": null, "tolerance": null, "known-bad": [], "packages": {}}}}',0,'null');
CREATE TABLE revision_file (
	revision_id VARCHAR NOT NULL, 
	path VARCHAR NOT NULL, 
	sha256 VARCHAR NOT NULL, 
	CONSTRAINT pk_revision_file PRIMARY KEY (revision_id, path), 
	CONSTRAINT fk_revision_file_revision_id FOREIGN KEY(revision_id) REFERENCES revision (id), 
	CONSTRAINT fk_revision_file_sha256 FOREIGN KEY(sha256) REFERENCES file (sha256)
);
INSERT INTO "revision_file" VALUES('4b510a5e6ed11d3662402d1336cc7717','scale.py','5e0f88d96aa92a5057c14fbadaf0967835ea8a0163b6d5e0c0caa42776990951');
INSERT INTO "revision_file" VALUES('c3880fda081ba371111d4dded48e1608','paused.py','afb179b70f1442253fe7cd9f41445d0d3d30227a51fb94c6badf02138596f62b');
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE watched_build (
	project VARCHAR NOT NULL, 
	device VARCHAR NOT NULL, 
	version VARCHAR NOT NULL, 
	CONSTRAINT pk_watched_build PRIMARY KEY (project, device, version), 
	CONSTRAINT fk_watched_build_project FOREIGN KEY(project) REFERENCES project (name)
);
CREATE TABLE worker (
	id VARCHAR NOT NULL, 
	host VARCHAR NOT NULL, 
	queues JSON NOT NULL, 
	started DATETIME NOT NULL, 
	expires DATETIME NOT NULL, 
	CONSTRAINT pk_worker PRIMARY KEY (id)
);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('3e55855e-59a8-4992-a618-ce08ca7092d2','{"namedArgs":{},"positionalArgs":["2027-01-02T16:15:20.167Z",null]}',1798906520000);
INSERT INTO "workflow_input" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1','{"namedArgs":{},"positionalArgs":["77393ff7-1dcd-4331-806a-0e1f6d4da5fa",1]}',1798906520000);
INSERT INTO "workflow_input" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-2','{"namedArgs":{},"positionalArgs":["default","77393ff7-1dcd-4331-806a-0e1f6d4da5fa",1,["plan"]]}',1798906521000);
INSERT INTO "workflow_input" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-4','{"namedArgs":{},"positionalArgs":["default","77393ff7-1dcd-4331-806a-0e1f6d4da5fa",1,["build",{"versions":["2.7.1","2.8.0"],"python":"3.11","compare":true},"2.7.1",null]]}',1798906522000);
INSERT INTO "workflow_input" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-5','{"namedArgs":{},"positionalArgs":["default","77393ff7-1dcd-4331-806a-0e1f6d4da5fa",1,["build",{"versions":["2.7.1","2.8.0"],"python":"3.11","compare":true},"2.8.0",null]]}',1798906522000);
INSERT INTO "workflow_input" VALUES('d492208c-d3e7-4e28-9128-8c9041b1fced.1','{"namedArgs":{},"positionalArgs":["d492208c-d3e7-4e28-9128-8c9041b1fced",1]}',1798906522000);
INSERT INTO "workflow_input" VALUES('d492208c-d3e7-4e28-9128-8c9041b1fced.1-2','{"namedArgs":{},"positionalArgs":["default","d492208c-d3e7-4e28-9128-8c9041b1fced",1,["bisect"]]}',1798906522000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('3e55855e-59a8-4992-a618-ce08ca7092d2','null',NULL,1798906521000);
INSERT INTO "workflow_output" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-2','{"value":{"versions":["2.7.1","2.8.0"],"python":"3.11","compare":true}}',NULL,1798906521000);
INSERT INTO "workflow_output" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-4','{"value":null}',NULL,1798906522000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
INSERT INTO "workflow_schedules" VALUES('0ccf5c10-74e9-4fc6-a6f4-685406d4d4fa','tidy-default','tidy',NULL,'41 * * * *','ACTIVE','null',NULL,0,NULL,'service-default','torchbisect',NULL,NULL,NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('3e55855e-59a8-4992-a618-ce08ca7092d2','SUCCESS','tidy',NULL,NULL,NULL,NULL,NULL,NULL,'3ae3fb9e43e74c2fbcaa1d8dc866a840',1798906520000,1798906521000,'1','',NULL,NULL,1,'service-default',NULL,NULL,NULL,1798906521000,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798906521000,'null',NULL,NULL,0,'torchbisect','92bcfc03-61f4-41ad-baa8-ee438c344e0a',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1','PENDING','job',NULL,NULL,NULL,NULL,NULL,NULL,'3ae3fb9e43e74c2fbcaa1d8dc866a840',1798906520000,1798906521000,'1',NULL,NULL,NULL,1,'service-default',NULL,NULL,NULL,1798906521000,NULL,0,NULL,NULL,'2ccab4b3-bd92-432a-ae30-355ec542f6ad',NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'torchbisect','f423f5a5-8a44-4729-ae8c-4469dd7c3d9b',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-2','SUCCESS','part',NULL,NULL,NULL,NULL,NULL,NULL,'3ae3fb9e43e74c2fbcaa1d8dc866a840',1798906521000,1798906521000,'1','',NULL,NULL,1,'cpu',NULL,NULL,NULL,1798906521000,NULL,0,NULL,NULL,NULL,'77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1','portable_json',NULL,0,0,1798906521000,'null',NULL,NULL,0,'torchbisect','3e1fd135-5136-4a0a-af30-232d251c4fbb',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-4','SUCCESS','part',NULL,NULL,NULL,NULL,NULL,NULL,'3ae3fb9e43e74c2fbcaa1d8dc866a840',1798906522000,1798906522000,'1','',NULL,NULL,1,'cpu',NULL,NULL,NULL,1798906522000,NULL,0,NULL,NULL,NULL,'77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1','portable_json',NULL,0,0,1798906522000,'null',NULL,NULL,0,'torchbisect','4a45a937-16f4-4011-8058-27f6d084d55a',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1-5','PENDING','part',NULL,NULL,NULL,NULL,NULL,NULL,'3ae3fb9e43e74c2fbcaa1d8dc866a840',1798906522000,1798906522000,'1','',NULL,NULL,1,'cpu',NULL,NULL,NULL,1798906522000,NULL,0,NULL,NULL,'486029b9-de35-4605-afea-ed0109ec4f6c','77393ff7-1dcd-4331-806a-0e1f6d4da5fa.1','portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'torchbisect','5dbfcd6d-cb95-499f-abdc-45c9cff53aec',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('d492208c-d3e7-4e28-9128-8c9041b1fced.1','PENDING','job',NULL,NULL,NULL,NULL,NULL,NULL,'3ae3fb9e43e74c2fbcaa1d8dc866a840',1798906522000,1798906522000,'1',NULL,NULL,NULL,1,'service-default',NULL,NULL,NULL,1798906522000,NULL,0,NULL,NULL,'8d91996d-cf1c-4b15-9d3c-62264a326d36',NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'torchbisect','fd5aa654-c40a-4b2f-81b4-e0d6e5e9d7c3',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('d492208c-d3e7-4e28-9128-8c9041b1fced.1-2','ENQUEUED','part',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798906522000,1798906522000,'1','',NULL,NULL,0,'cpu',NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,'d492208c-d3e7-4e28-9128-8c9041b1fced.1','portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'torchbisect','0b4f99ec-7da2-4638-9083-9b112c3dbe0d',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX ix_bisection_repro_id ON bisection (repro_id);
CREATE INDEX ix_result_repro_id_revision_id_build_id ON result (repro_id, revision_id, build_id);
CREATE INDEX ix_job_project_status ON job (project, status);
CREATE INDEX ix_result_part_of ON result (part_of);
CREATE INDEX ix_result_repro_id_finished ON result (repro_id, finished);
CREATE INDEX ix_result_build_id_outcome_repro_id ON result (build_id, outcome, repro_id);
CREATE INDEX ix_repro_archived_project_name ON repro (archived, project, name);
CREATE INDEX ix_repro_added ON repro (added);
CREATE INDEX ix_repro_revision_last_seen ON repro_revision (last_seen);
CREATE INDEX ix_bisection_updated ON bisection (updated);
CREATE INDEX ix_job_updated ON job (updated);
CREATE INDEX ix_job_missing ON job (missing);
CREATE INDEX ix_job_project_kind_created ON job (project, kind, created);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
COMMIT;
