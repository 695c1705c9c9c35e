BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0004');
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('7ec39904-2073-48b2-b730-57b873fefd96','1',1798370673000,1798370673000,'torchbisect');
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
INSERT INTO "bisection" VALUES('9b48b88a2c1c4ef9ab839105ed985880','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','done','{"id": "9b48b88a-2c1c-4ef9-ab83-9105ed985880", "status": "done", "started": "2026-12-27T11:23:32.572341Z", "repro": "scale", "source": "from torch.ops import scale\nassert scale(2) == 4, ''wrong product''\n", "package": "torch", "request": {"good": "2.7", "bad": "2.8", "package": "torch", "torch": null, "nightly_package": null, "until": "lines", "skip": [], "match": null, "any_failure": false, "steady": true, "budget": null}, "command": "torchbisect bisect scale.py --good 2.7 --bad 2.8 --steady", "setting": "Python 3.11, cpu, venv", "summary": "1 change from torch 2.7.1 to 2.8.0.", "changes": [{"direction": "regression", "before": {"version": "2.7.1", "kind": "release", "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "outcome": "pass", "signature": null, "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "f0fb8eee-486c-4c24-a853-24a1f69056c6", "runs": 2, "failures": 0}, "after": {"version": "2.8.0", "kind": "release", "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "outcome": "fail", "signature": "AssertionError: wrong product", "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "1393c653-a961-44c7-a359-ac532e3e142f", "runs": 2, "failures": 2}, "last_pass": "2.7.1", "compare_url": "https://github.com/pytorch/pytorch/compare/dd458f32a8ac9f15fe9f77845c1705480ce0963a...0aaa3cea7451675ff270540e13308210d8fce9ab", "pin": "torch<2.8.0", "confidence": 0.9416, "bug_is_new": true, "flaky": false, "other_bug": false, "layer": null, "moved": {}, "commits": null, "notes": [], "suspects": [], "lines": [{"file": "torch/ops.py", "start": 2, "end": 2, "function": "scale", "diff": "@@ -1,2 +1,2 @@\n def scale(x):\n-    return x * 2\n+    return x * 3", "needed": false}], "proof": "both", "leads": [], "rungs": [{"rung": "release", "status": "done", "reason": null, "before": "2.7.1", "after": "2.8.0", "tested": [{"version": "2.7.1", "kind": "release", "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "outcome": "pass", "signature": null, "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "f0fb8eee-486c-4c24-a853-24a1f69056c6", "runs": 2, "failures": 0}, {"version": "2.8.0", "kind": "release", "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "outcome": "fail", "signature": "AssertionError: wrong product", "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "1393c653-a961-44c7-a359-ac532e3e142f", "runs": 2, "failures": 2}], "runs": null, "seconds": null}, {"rung": "nightly", "status": "skipped", "reason": "TORCHBISECT_UPSTREAM is off", "before": null, "after": null, "tested": [], "runs": null, "seconds": null}, {"rung": "commit", "status": "skipped", "reason": "TORCHBISECT_UPSTREAM is off, and --repo names no local clone", "before": null, "after": null, "tested": [], "runs": null, "seconds": null}, {"rung": "lines", "status": "done", "reason": null, "before": "2.7.1", "after": "2.8.0", "tested": [], "runs": 5, "seconds": 2.3}]}], "pin": "torch<2.8.0", "fixed": false, "newest": [{"version": "2.9.1", "kind": "release", "commit": "02bdd3a8c83b702d0c5325373b1e75e5d41055cb", "outcome": "fail", "signature": "AssertionError: wrong product", "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "d77eebd1-f332-4f8f-a875-fbe3c3e2c327", "runs": 1, "failures": 1}], "notes": [], "tested": [{"version": "2.7.1", "kind": "release", "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "outcome": "pass", "signature": null, "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "f0fb8eee-486c-4c24-a853-24a1f69056c6", "runs": 2, "failures": 0}, {"version": "2.8.0", "kind": "release", "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "outcome": "fail", "signature": "AssertionError: wrong product", "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "1393c653-a961-44c7-a359-ac532e3e142f", "runs": 2, "failures": 2}], "ladder": [{"rung": "release", "within": "", "status": "done", "said": "", "size": 1, "marks": [{"position": 0, "version": "2.7.1", "outcome": "pass", "result_id": "f0fb8eee-486c-4c24-a853-24a1f69056c6"}, {"position": 1, "version": "2.8.0", "outcome": "fail", "result_id": "1393c653-a961-44c7-a359-ac532e3e142f"}], "left": [[0, 1]]}, {"rung": "nightly", "within": "regression from 2.7.1 to 2.8.0", "status": "skipped", "said": "skipped, since TORCHBISECT_UPSTREAM is off", "size": 0, "marks": [], "left": []}, {"rung": "commit", "within": "regression from 2.7.1 to 2.8.0", "status": "skipped", "said": "skipped, since TORCHBISECT_UPSTREAM is off, and --repo names no local clone", "size": 0, "marks": [], "left": []}, {"rung": "lines", "within": "regression from 2.7.1 to 2.8.0", "status": "done", "said": "2.7.1 to 2.8.0, 5 runs in 2 s", "size": 1, "marks": [], "left": [[0, 1]]}]}','2026-12-27 11:23:38.429671');
INSERT INTO "bisection" VALUES('79b5d14a82b7491d93273c51e14c958e','13857aac8194bb904ea96a93e9e5c0eb','c3880fda081ba371111d4dded48e1608','queued','{"id": "79b5d14a-82b7-491d-9327-3c51e14c958e", "status": "queued", "started": "2026-12-27T11:24:36.441078Z", "repro": "paused", "source": "import os, time, torch\nwhile torch.release >= (2, 8) and os.path.exists(''/tmp/torchbisect-recording''):\n    time.sleep(0.1)\nassert torch.release < (2, 8)\n", "package": "torch", "request": {"good": "2.7", "bad": "2.8", "package": "torch", "torch": null, "nightly_package": null, "until": "lines", "skip": [], "match": null, "any_failure": false, "steady": true, "budget": null}, "command": "torchbisect bisect paused --good 2.7 --bad 2.8 --steady --device cpu --cold", "setting": "", "summary": "", "changes": [], "pin": null, "fixed": null, "newest": [], "notes": [], "tested": [], "ladder": []}','2026-12-27 11:24:36.441311');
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
INSERT INTO "build" VALUES('9a824ad9df908a042b3f91e92752caf8','torch','2.7.1','cpu','ef57b49a3bce1f7c3209a2a370d96783d13c6ebea275d971be8f9a0da7b19eac','dd458f32a8ac9f15fe9f77845c1705480ce0963a','{"package": "torch", "version": "2.7.1", "variant": "cpu", "wheel": {"filename": "torch-2.7.1-py3-none-any.whl", "url": "http://127.0.0.1:44639/files/torch-2.7.1-py3-none-any.whl", "version": "2.7.1", "sha256": "ef57b49a3bce1f7c3209a2a370d96783d13c6ebea275d971be8f9a0da7b19eac", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "reports_version": "2.7.1", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}');
INSERT INTO "build" VALUES('b5982d7396228e40864e59d40220343b','torch','2.8.0','cpu','0226bd0f4265b21690e944731d25bb51ff964f8309aec9aa0f0bb8b78616553c','0aaa3cea7451675ff270540e13308210d8fce9ab','{"package": "torch", "version": "2.8.0", "variant": "cpu", "wheel": {"filename": "torch-2.8.0-py3-none-any.whl", "url": "http://127.0.0.1:44639/files/torch-2.8.0-py3-none-any.whl", "version": "2.8.0", "sha256": "0226bd0f4265b21690e944731d25bb51ff964f8309aec9aa0f0bb8b78616553c", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "reports_version": "2.8.0", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}');
INSERT INTO "build" VALUES('ea92fc07a17fcaad94779cb847a8d3f4','torch','2.9.1','cpu','f4396598565eac3868c27ca96676b955e83573fe5f0eaa78cf038cee12199f83','02bdd3a8c83b702d0c5325373b1e75e5d41055cb','{"package": "torch", "version": "2.9.1", "variant": "cpu", "wheel": {"filename": "torch-2.9.1-py3-none-any.whl", "url": "http://127.0.0.1:44639/files/torch-2.9.1-py3-none-any.whl", "version": "2.9.1", "sha256": "f4396598565eac3868c27ca96676b955e83573fe5f0eaa78cf038cee12199f83", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "02bdd3a8c83b702d0c5325373b1e75e5d41055cb", "reports_version": "2.9.1", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}');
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
INSERT INTO "environment" VALUES('5fb28f6abaa9af0bc3ef1b1ab4bb7fe3','9a824ad9df908a042b3f91e92752caf8','{"build": {"package": "torch", "version": "2.7.1", "variant": "cpu", "wheel": {"filename": "torch-2.7.1-py3-none-any.whl", "url": "http://127.0.0.1:44639/files/torch-2.7.1-py3-none-any.whl", "version": "2.7.1", "sha256": "ef57b49a3bce1f7c3209a2a370d96783d13c6ebea275d971be8f9a0da7b19eac", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "reports_version": "2.7.1", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}, "target": {"python_version": "3.11.7", "machine": "", "glibc": "", "context": ""}, "base": [{"name": "torch", "wheel": {"filename": "torch-2.7.1-py3-none-any.whl", "url": "http://127.0.0.1:44639/files/torch-2.7.1-py3-none-any.whl", "version": "2.7.1", "sha256": "ef57b49a3bce1f7c3209a2a370d96783d13c6ebea275d971be8f9a0da7b19eac", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}}], "layer": [], "asked_for": []}');
INSERT INTO "environment" VALUES('cbd16ccfff3c6201011fb611f253b01e','b5982d7396228e40864e59d40220343b','{"build": {"package": "torch", "version": "2.8.0", "variant": "cpu", "wheel": {"filename": "torch-2.8.0-py3-none-any.whl", "url": "http://127.0.0.1:44639/files/torch-2.8.0-py3-none-any.whl", "version": "2.8.0", "sha256": "0226bd0f4265b21690e944731d25bb51ff964f8309aec9aa0f0bb8b78616553c", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "reports_version": "2.8.0", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}, "target": {"python_version": "3.11.7", "machine": "", "glibc": "", "context": ""}, "base": [{"name": "torch", "wheel": {"filename": "torch-2.8.0-py3-none-any.whl", "url": "http://127.0.0.1:44639/files/torch-2.8.0-py3-none-any.whl", "version": "2.8.0", "sha256": "0226bd0f4265b21690e944731d25bb51ff964f8309aec9aa0f0bb8b78616553c", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}}], "layer": [], "asked_for": []}');
INSERT INTO "environment" VALUES('1a5d8fbcb72d4da12536aef74a086bf2','ea92fc07a17fcaad94779cb847a8d3f4','{"build": {"package": "torch", "version": "2.9.1", "variant": "cpu", "wheel": {"filename": "torch-2.9.1-py3-none-any.whl", "url": "http://127.0.0.1:44639/files/torch-2.9.1-py3-none-any.whl", "version": "2.9.1", "sha256": "f4396598565eac3868c27ca96676b955e83573fe5f0eaa78cf038cee12199f83", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "02bdd3a8c83b702d0c5325373b1e75e5d41055cb", "reports_version": "2.9.1", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}, "target": {"python_version": "3.11.7", "machine": "", "glibc": "", "context": ""}, "base": [{"name": "torch", "wheel": {"filename": "torch-2.9.1-py3-none-any.whl", "url": "http://127.0.0.1:44639/files/torch-2.9.1-py3-none-any.whl", "version": "2.9.1", "sha256": "f4396598565eac3868c27ca96676b955e83573fe5f0eaa78cf038cee12199f83", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}}], "layer": [], "asked_for": []}');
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
	updated DATETIME NOT NULL, 
	CONSTRAINT pk_job PRIMARY KEY (id), 
	CONSTRAINT fk_job_project FOREIGN KEY(project) REFERENCES project (name)
);
INSERT INTO "job" VALUES('11ce5fa2d07744ef9ebe790d4a45f940','default','matrix','208234a78db7ed4fc915b801591b4ddb','running',1,5,'{"repros": [{"name": "paused", "revision": "c3880fda081ba371111d4dded48e1608", "foreign": true}], "device": "cpu", "auto": true, "options": {"timeout": 100.0}, "venv_allowed": true, "torch": "2.7,2.8", "request": null, "news": []}',NULL,'2026-12-27 11:24:34.390359','2026-12-27 11:24:34.986189');
INSERT INTO "job" VALUES('79b5d14a82b7491d93273c51e14c958e','default','bisection','ef8eaa008f8a2943b91f80045ac94c37','queued',1,1,'{"repros": [{"name": "paused", "revision": "c3880fda081ba371111d4dded48e1608", "foreign": true}], "device": "cpu", "auto": true, "options": {"cold": true}, "venv_allowed": true, "torch": null, "request": {"good": "2.7", "bad": "2.8", "package": "torch", "torch": null, "nightly_package": null, "until": "lines", "skip": [], "match": null, "any_failure": false, "steady": true, "budget": null}, "news": []}',NULL,'2026-12-27 11:24:36.433918','2026-12-27 11:24:36.433918');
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
INSERT INTO "job_cell" VALUES('11ce5fa2d07744ef9ebe790d4a45f940','6b56bccb791b37c9e02612e018a8f865','paused','[]','bcb7a1d0f77907a234603c73edccc0dd',0);
CREATE TABLE job_event (
	job_id CHAR(32) NOT NULL, 
	number INTEGER NOT NULL, 
	kind VARCHAR NOT NULL, 
	data JSON NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_job_event PRIMARY KEY (job_id, number), 
	CONSTRAINT fk_job_event_job_id FOREIGN KEY(job_id) REFERENCES job (id)
);
INSERT INTO "job_event" VALUES('11ce5fa2d07744ef9ebe790d4a45f940',1,'status','{"status": "queued"}','2026-12-27 11:24:34.402390');
INSERT INTO "job_event" VALUES('11ce5fa2d07744ef9ebe790d4a45f940',2,'status','{"status": "running", "error": null}','2026-12-27 11:24:34.991384');
INSERT INTO "job_event" VALUES('11ce5fa2d07744ef9ebe790d4a45f940',3,'progress','{"text": "run paused on torch 2.7.1 ..."}','2026-12-27 11:24:35.726101');
INSERT INTO "job_event" VALUES('11ce5fa2d07744ef9ebe790d4a45f940',4,'result','{"repro": "paused", "package": "torch", "version": "2.7.1", "kind": "release", "backend": null, "outcome": "pass", "result_id": "bcb7a1d0-f779-07a2-3460-3c73edccc0dd"}','2026-12-27 11:24:35.991665');
INSERT INTO "job_event" VALUES('11ce5fa2d07744ef9ebe790d4a45f940',5,'progress','{"text": "run paused on torch 2.8.0 ..."}','2026-12-27 11:24:36.411636');
INSERT INTO "job_event" VALUES('79b5d14a82b7491d93273c51e14c958e',1,'status','{"status": "queued"}','2026-12-27 11:24:36.439550');
CREATE TABLE log (
	result_id CHAR(32) NOT NULL, 
	compressed BLOB NOT NULL, 
	CONSTRAINT pk_log PRIMARY KEY (result_id), 
	CONSTRAINT fk_log_result_id FOREIGN KEY(result_id) REFERENCES result (id)
);
INSERT INTO "log" VALUES('f0fb8eee486c4c24a85324a1f69056c6',X'789C030000000001');
INSERT INTO "log" VALUES('1393c653a96144c7a359ac532e3e142f',X'789C558CC10A82401445F77EC5A58D0AD684448464D0A2BEA075308E8F1A1CE7D99B11E9EF136951677DCEB98936D468D321EB39440819F211463B07A743CCAB04B85A4758A9D80F2AB29867630399B83E6CB97D8D7AAF26964E85B9A1CDF05E1570D613CA02D6E3D8733B3A3ACD1740874012B1985999A3AEB12B904EC2FE814166D3C47431BFDC7F49CE4B6ED95F44582AFC75C90746B04190');
INSERT INTO "log" VALUES('d77eebd1f3324f8fa875fbe3c3e2c327',X'789C558C410E82301405F79CE2850D90A04D882B22242EF404AE4D4AFD914A69C9EF57F4F612E242673D3367D6863A6D06E463880226435E60B473703A4A5127C0C93A42AA649C9404367D672319D9BCEE73FFE45EAB39F0A0E2D2D0767AA7259CF584AA84F5D88FE1FA70D42E1740C7482C58CDBC2AD034D895C8660EFE868917D348B69A5F2EBF248735B7C11F9903D7F8EB920FAC2A424A');
INSERT INTO "log" VALUES('c4104e4056be4ea6a0b81060a3437d1c',X'789C558C410E82301405F79CE2850D90A03584151113177A02D726A5FC68A5B4E4F72BF1F612E242673D3317D6863A6D06E463880226435E60B473703A4AD124C0D93A42AA649C940436F7CE4632B2E91FAF5DCD15AB39F0A0E2D2D0767AA7259CF584AA84F5D88FA17F3A3A2C1740C7482C58CDBC2AD0B6A84B6433077FC3C48B69245BCD2FD75F92E39ADBE04FCC811BFC75C9074AD14196');
INSERT INTO "log" VALUES('5f2b9cb16d3c4dc49ba7c8e604f2d028',X'789C558CCD0A82401446F73EC5471B152C415AA464D0A29EA075304EB71A9C1FB973CB7AFB445AD4599F734EAC34754AF7C85C8802264D5EA095B5B02A4ADE24C0D158C2A21437941258DF3B1349CB72E39EAFBAEEAFE518B82FE3D4D06A782F0A58E3095501E3B175E1F2B0B49B2E808A9158309B5995A36DB12E908E1CFC0D034FA6967436BF9C7F49F6736E823F30076EF0D7251F574D41AE');
INSERT INTO "log" VALUES('c0a4a613492c4bb18cb8762cf6e265f9',X'789C030000000001');
INSERT INTO "log" VALUES('bcb7a1d0f77907a234603c73edccc0dd',X'789C030000000001');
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
INSERT INTO "operation_outputs" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1',1,'read the job','["matrix","cpu"]',NULL,NULL,1798370674674,1798370674692,'portable_json','torchbisect',1798370674000);
INSERT INTO "operation_outputs" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1',2,'part',NULL,NULL,'11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-2',1798370674730,1798370674740,NULL,'torchbisect',1798370674000);
INSERT INTO "operation_outputs" VALUES('c27c33ff-069b-49ed-8c34-8a148e7f7b64',1,'tidy','null',NULL,NULL,1798370674671,1798370674775,'portable_json','torchbisect',1798370674000);
INSERT INTO "operation_outputs" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1',3,'DBOS.getResult','{"value":{"versions":["2.7.1","2.8.0"],"python":"3.11"}}',NULL,'11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-2',1798370674751,1798370675365,'portable_json','torchbisect',1798370675000);
INSERT INTO "operation_outputs" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1',4,'part',NULL,NULL,'11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-4',1798370675381,1798370675388,NULL,'torchbisect',1798370675000);
INSERT INTO "operation_outputs" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1',5,'part',NULL,NULL,'11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-5',1798370675397,1798370675404,NULL,'torchbisect',1798370675000);
INSERT INTO "operation_outputs" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1',6,'DBOS.getResult','{"value":null}',NULL,'11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-4',1798370675408,1798370676330,'portable_json','torchbisect',1798370676000);
INSERT INTO "operation_outputs" VALUES('79b5d14a-82b7-491d-9327-3c51e14c958e.1',1,'read the job','["bisection","cpu"]',NULL,NULL,1798370676752,1798370676796,'portable_json','torchbisect',1798370676000);
INSERT INTO "operation_outputs" VALUES('79b5d14a-82b7-491d-9327-3c51e14c958e.1',2,'part',NULL,NULL,'79b5d14a-82b7-491d-9327-3c51e14c958e.1-2',1798370676869,1798370676906,NULL,'torchbisect',1798370676000);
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
INSERT INTO "queues" VALUES('F09E7F203AB2FE79F74FE9E8E367F453','cpu',NULL,1,NULL,NULL,1,0,0.3,1798370673000,1798370673251,'torchbisect',NULL,NULL,NULL,NULL);
INSERT INTO "queues" VALUES('4D161F95F8C3E76D313DB377CB08385A','cuda',NULL,1,NULL,NULL,1,0,0.3,1798370673000,1798370673333,'torchbisect',NULL,NULL,NULL,NULL);
INSERT INTO "queues" VALUES('581B2DA8410572E24260D901C008C6E0','service-default',NULL,NULL,NULL,NULL,1,0,0.3,1798370673000,1798370673359,'torchbisect',NULL,NULL,NULL,NULL);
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
INSERT INTO "repro_revision" VALUES('eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','2026-12-27 11:22:42.155733','2026-12-27 11:23:32.545513',0);
INSERT INTO "repro_revision" VALUES('13857aac8194bb904ea96a93e9e5c0eb','c3880fda081ba371111d4dded48e1608','2026-12-27 11:24:34.000316','2026-12-27 11:24:34.000316',1);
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
	finished DATETIME NOT NULL, warm BOOLEAN DEFAULT 0 NOT NULL, part_of CHAR(32), 
	CONSTRAINT pk_result PRIMARY KEY (id), 
	CONSTRAINT fk_result_build_id FOREIGN KEY(build_id) REFERENCES build (id), 
	CONSTRAINT fk_result_environment_id FOREIGN KEY(environment_id) REFERENCES environment (id), 
	CONSTRAINT fk_result_repro_id FOREIGN KEY(repro_id) REFERENCES repro (id), 
	CONSTRAINT fk_result_revision_id FOREIGN KEY(revision_id) REFERENCES revision (id)
);
INSERT INTO "result" VALUES('f0fb8eee486c4c24a85324a1f69056c6','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','9a824ad9df908a042b3f91e92752caf8','5fb28f6abaa9af0bc3ef1b1ab4bb7fe3',NULL,'3.11','venv','cpu',300.0,'[]','[]','','pass','null',NULL,0.214,0,0,0,NULL,'2026-12-27 11:22:46.603245',0,NULL);
INSERT INTO "result" VALUES('1393c653a96144c7a359ac532e3e142f','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','b5982d7396228e40864e59d40220343b','cbd16ccfff3c6201011fb611f253b01e',NULL,'3.11','venv','cpu',300.0,'[]','[]','','fail','{"kind": "exception", "chain": [{"type": "AssertionError", "message": "wrong product", "frames": [{"file": "scale.py", "line": 2, "function": "<module>", "code": "assert scale(2) == 4, ''wrong product''", "in_repro": true}], "link": "raised"}], "signal": null, "status": 1, "last_words": "", "stack": []}',NULL,0.233,0,0,0,NULL,'2026-12-27 11:22:52.595648',0,NULL);
INSERT INTO "result" VALUES('d77eebd1f3324f8fa875fbe3c3e2c327','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','ea92fc07a17fcaad94779cb847a8d3f4','1a5d8fbcb72d4da12536aef74a086bf2',NULL,'3.11','venv','cpu',300.0,'[]','[]','','fail','{"kind": "exception", "chain": [{"type": "AssertionError", "message": "wrong product", "frames": [{"file": "scale.py", "line": 2, "function": "<module>", "code": "assert scale(2) == 4, ''wrong product''", "in_repro": true}], "link": "raised"}], "signal": null, "status": 1, "last_words": "", "stack": []}',NULL,0.167,0,0,0,NULL,'2026-12-27 11:22:56.192149',0,NULL);
INSERT INTO "result" VALUES('c4104e4056be4ea6a0b81060a3437d1c','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','b5982d7396228e40864e59d40220343b','cbd16ccfff3c6201011fb611f253b01e',NULL,'3.11','venv','cpu',300.0,'[]','["MODE"]','d0e6dc28655ccc7c1be7e15f8f6f5c33','fail','{"kind": "exception", "chain": [{"type": "AssertionError", "message": "wrong product", "frames": [{"file": "scale.py", "line": 2, "function": "<module>", "code": "assert scale(2) == 4, ''wrong product''", "in_repro": true}], "link": "raised"}], "signal": null, "status": 1, "last_words": "", "stack": []}',NULL,0.052,0,0,0,NULL,'2026-12-27 11:23:16.960592',1,NULL);
INSERT INTO "result" VALUES('5f2b9cb16d3c4dc49ba7c8e604f2d028','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','b5982d7396228e40864e59d40220343b','cbd16ccfff3c6201011fb611f253b01e',NULL,'3.11','venv','cpu',300.0,'[]','[]','','fail','{"kind": "exception", "chain": [{"type": "AssertionError", "message": "wrong product", "frames": [{"file": "scale.py", "line": 2, "function": "<module>", "code": "assert scale(2) == 4, ''wrong product''", "in_repro": true}], "link": "raised"}], "signal": null, "status": 1, "last_words": "", "stack": []}',NULL,0.143,0,0,0,NULL,'2026-12-27 11:23:34.493636',0,NULL);
INSERT INTO "result" VALUES('c0a4a613492c4bb18cb8762cf6e265f9','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','9a824ad9df908a042b3f91e92752caf8','5fb28f6abaa9af0bc3ef1b1ab4bb7fe3',NULL,'3.11','venv','cpu',300.0,'[]','[]','','pass','null',NULL,0.17,0,0,0,NULL,'2026-12-27 11:23:34.967500',0,NULL);
INSERT INTO "result" VALUES('bcb7a1d0f77907a234603c73edccc0dd','13857aac8194bb904ea96a93e9e5c0eb','c3880fda081ba371111d4dded48e1608','9a824ad9df908a042b3f91e92752caf8','5fb28f6abaa9af0bc3ef1b1ab4bb7fe3',NULL,'3.11','venv','cpu',100.0,'[]','[]','','pass','null',NULL,0.036,0,0,0,NULL,'2026-12-27 11:24:35.964282',1,NULL);
CREATE TABLE revision (
	id VARCHAR NOT NULL, 
	command JSON NOT NULL, 
	header JSON NOT NULL, cold_only BOOLEAN DEFAULT 0 NOT NULL, project JSON, 
	CONSTRAINT pk_revision PRIMARY KEY (id)
);
INSERT INTO "revision" VALUES('4b510a5e6ed11d3662402d1336cc7717','["python", "scale.py"]','{"dependencies": [], "requires-python": "", "tool": {"torchbisect": {"issue": null, "timeout": 300.0, "device": "any", "files": [], "env": {}, "network": false, "max-graph-breaks": null, "max-recompiles": null, "min-graphs": null, "known-bad": [], "packages": {}}}}',0,'null');
INSERT INTO "revision" VALUES('c3880fda081ba371111d4dded48e1608','["python", "paused.py"]','{"dependencies": [], "requires-python": "", "tool": {"torchbisect": {"issue": null, "timeout": 300.0, "device": "any", "files": [], "env": {}, "network": false, "max-graph-breaks": null, "max-recompiles": null, "min-graphs": null, "known-bad": [], "packages": {}}}}',0,'null');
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
INSERT INTO "workflow_input" VALUES('c27c33ff-069b-49ed-8c34-8a148e7f7b64','{"namedArgs":{},"positionalArgs":["2026-12-27T11:24:33.410Z",null]}',1798370673000);
INSERT INTO "workflow_input" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1','{"namedArgs":{},"positionalArgs":["11ce5fa2-d077-44ef-9ebe-790d4a45f940",1]}',1798370674000);
INSERT INTO "workflow_input" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-2','{"namedArgs":{},"positionalArgs":["default","11ce5fa2-d077-44ef-9ebe-790d4a45f940",1,["plan"]]}',1798370674000);
INSERT INTO "workflow_input" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-4','{"namedArgs":{},"positionalArgs":["default","11ce5fa2-d077-44ef-9ebe-790d4a45f940",1,["build",{"versions":["2.7.1","2.8.0"],"python":"3.11"},"2.7.1",null]]}',1798370675000);
INSERT INTO "workflow_input" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-5','{"namedArgs":{},"positionalArgs":["default","11ce5fa2-d077-44ef-9ebe-790d4a45f940",1,["build",{"versions":["2.7.1","2.8.0"],"python":"3.11"},"2.8.0",null]]}',1798370675000);
INSERT INTO "workflow_input" VALUES('79b5d14a-82b7-491d-9327-3c51e14c958e.1','{"namedArgs":{},"positionalArgs":["79b5d14a-82b7-491d-9327-3c51e14c958e",1]}',1798370676000);
INSERT INTO "workflow_input" VALUES('79b5d14a-82b7-491d-9327-3c51e14c958e.1-2','{"namedArgs":{},"positionalArgs":["default","79b5d14a-82b7-491d-9327-3c51e14c958e",1,["bisect"]]}',1798370676000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('c27c33ff-069b-49ed-8c34-8a148e7f7b64','null',NULL,1798370674000);
INSERT INTO "workflow_output" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-2','{"value":{"versions":["2.7.1","2.8.0"],"python":"3.11"}}',NULL,1798370675000);
INSERT INTO "workflow_output" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-4','{"value":null}',NULL,1798370676000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
INSERT INTO "workflow_schedules" VALUES('5ec31a58-d945-4393-a133-c9adfd22ae7c','tidy-default','tidy',NULL,'41 * * * *','ACTIVE','null',NULL,0,NULL,'service-default','torchbisect',NULL,NULL,NULL);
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
INSERT INTO "workflow_status" VALUES('c27c33ff-069b-49ed-8c34-8a148e7f7b64','SUCCESS','tidy',NULL,NULL,NULL,NULL,NULL,NULL,'8649c4a8226f4d4bbf8efe7cfef9c688',1798370673000,1798370674000,'1','',NULL,NULL,1,'service-default',NULL,NULL,NULL,1798370674000,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798370674000,'null',NULL,NULL,0,'torchbisect','3eaf1b15-a4e2-4b79-b2dd-705bf0dca3bf',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1','PENDING','job',NULL,NULL,NULL,NULL,NULL,NULL,'8649c4a8226f4d4bbf8efe7cfef9c688',1798370674000,1798370674000,'1',NULL,NULL,NULL,1,'service-default',NULL,NULL,NULL,1798370674000,NULL,0,NULL,NULL,'425bda03-4653-40d9-9ef9-c83e4aac7e1f',NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'torchbisect','d2c62db4-d0ef-4f35-a864-45fa83a76c7e',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-2','SUCCESS','part',NULL,NULL,NULL,NULL,NULL,NULL,'8649c4a8226f4d4bbf8efe7cfef9c688',1798370674000,1798370675000,'1','',NULL,NULL,1,'cpu',NULL,NULL,NULL,1798370674000,NULL,0,NULL,NULL,NULL,'11ce5fa2-d077-44ef-9ebe-790d4a45f940.1','portable_json',NULL,0,0,1798370675000,'null',NULL,NULL,0,'torchbisect','d0a02068-003c-489e-aedd-6f55cc387a93',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-4','SUCCESS','part',NULL,NULL,NULL,NULL,NULL,NULL,'8649c4a8226f4d4bbf8efe7cfef9c688',1798370675000,1798370676000,'1','',NULL,NULL,1,'cpu',NULL,NULL,NULL,1798370675000,NULL,0,NULL,NULL,NULL,'11ce5fa2-d077-44ef-9ebe-790d4a45f940.1','portable_json',NULL,0,0,1798370676000,'null',NULL,NULL,0,'torchbisect','6f471e8a-ee19-4e19-b99a-08124e907af6',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('11ce5fa2-d077-44ef-9ebe-790d4a45f940.1-5','PENDING','part',NULL,NULL,NULL,NULL,NULL,NULL,'8649c4a8226f4d4bbf8efe7cfef9c688',1798370675000,1798370676000,'1','',NULL,NULL,1,'cpu',NULL,NULL,NULL,1798370676000,NULL,0,NULL,NULL,'7f1ff7fe-b32e-48e6-948e-b4c79f9e5282','11ce5fa2-d077-44ef-9ebe-790d4a45f940.1','portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'torchbisect','296a8ab2-734c-4bf8-97d7-7f7dadb45941',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('79b5d14a-82b7-491d-9327-3c51e14c958e.1','PENDING','job',NULL,NULL,NULL,NULL,NULL,NULL,'8649c4a8226f4d4bbf8efe7cfef9c688',1798370676000,1798370676000,'1',NULL,NULL,NULL,1,'service-default',NULL,NULL,NULL,1798370676000,NULL,0,NULL,NULL,'1a34c7e8-9865-4f5a-8d99-655de172ebcb',NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'torchbisect','a754e5b9-4351-4f4b-b831-71358857b33c',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('79b5d14a-82b7-491d-9327-3c51e14c958e.1-2','ENQUEUED','part',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798370676000,1798370676000,'1','',NULL,NULL,0,'cpu',NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,'79b5d14a-82b7-491d-9327-3c51e14c958e.1','portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'torchbisect','1ef07506-c38d-44c8-8222-b960d5ea7188',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX ix_bisection_repro_id ON bisection (repro_id);
CREATE INDEX ix_result_repro_id_revision_id_build_id ON result (repro_id, revision_id, build_id);
CREATE INDEX ix_result_build_id ON result (build_id);
CREATE INDEX ix_job_project_status ON job (project, status);
CREATE INDEX ix_result_part_of ON result (part_of);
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
