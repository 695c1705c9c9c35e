BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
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
INSERT INTO "bisection" VALUES('e1af990160f1474ea19da8232c44dde5','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','done','{"id": "e1af9901-60f1-474e-a19d-a8232c44dde5", "status": "done", "started": "2026-12-27T11:27:16.408885Z", "repro": "scale", "source": "from torch.ops import scale\nassert scale(2) == 4, ''wrong product''\n", "package": "torch", "request": {"good": "2.7", "bad": "2.8", "package": "torch", "torch": null, "nightly_package": null, "until": "lines", "skip": [], "match": null, "any_failure": false, "steady": true}, "command": "torchbisect bisect scale.py --good 2.7 --bad 2.8 --steady", "setting": "Python 3.11, cpu, venv", "summary": "1 change from torch 2.7.1 to 2.8.0.", "changes": [{"direction": "regression", "before": {"version": "2.7.1", "kind": "release", "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "outcome": "pass", "signature": null, "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "973ce90f-a5f9-4640-a0b3-8b773c422dbd", "runs": 2, "failures": 0}, "after": {"version": "2.8.0", "kind": "release", "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "outcome": "fail", "signature": "AssertionError: wrong product", "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "87669662-fa47-4ca3-a160-868629a96d8a", "runs": 2, "failures": 2}, "last_pass": "2.7.1", "compare_url": "https://github.com/pytorch/pytorch/compare/dd458f32a8ac9f15fe9f77845c1705480ce0963a...0aaa3cea7451675ff270540e13308210d8fce9ab", "pin": "torch<2.8.0", "confidence": 0.9416, "flaky": false, "other_bug": false, "layer": null, "moved": {}, "commits": null, "notes": [], "suspects": [], "lines": [], "rungs": [{"rung": "release", "status": "done", "reason": null, "before": "2.7.1", "after": "2.8.0", "tested": [{"version": "2.7.1", "kind": "release", "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "outcome": "pass", "signature": null, "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "973ce90f-a5f9-4640-a0b3-8b773c422dbd", "runs": 2, "failures": 0}, {"version": "2.8.0", "kind": "release", "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "outcome": "fail", "signature": "AssertionError: wrong product", "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "87669662-fa47-4ca3-a160-868629a96d8a", "runs": 2, "failures": 2}]}, {"rung": "nightly", "status": "skipped", "reason": "TORCHBISECT_UPSTREAM is off", "before": null, "after": null, "tested": []}, {"rung": "commit", "status": "skipped", "reason": "TORCHBISECT_UPSTREAM is off, and --repo names no local clone", "before": null, "after": null, "tested": []}, {"rung": "lines", "status": "skipped", "reason": "this version of torchbisect has no such rung", "before": null, "after": null, "tested": []}]}], "pin": "torch<2.8.0", "fixed": false, "newest": [{"version": "2.9.1", "kind": "release", "commit": "02bdd3a8c83b702d0c5325373b1e75e5d41055cb", "outcome": "fail", "signature": "AssertionError: wrong product", "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "c9de825e-1e06-4e42-8e24-13813e464984", "runs": 1, "failures": 1}], "notes": [], "tested": [{"version": "2.7.1", "kind": "release", "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "outcome": "pass", "signature": null, "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "973ce90f-a5f9-4640-a0b3-8b773c422dbd", "runs": 2, "failures": 0}, {"version": "2.8.0", "kind": "release", "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "outcome": "fail", "signature": "AssertionError: wrong product", "graphs": 0, "graph_breaks": 0, "compiled_nothing": false, "result_id": "87669662-fa47-4ca3-a160-868629a96d8a", "runs": 2, "failures": 2}]}','2026-12-27 11:27:19.164590');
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
INSERT INTO "build" VALUES('9a824ad9df908a042b3f91e92752caf8','torch','2.7.1','cpu','ef57b49a3bce1f7c3209a2a370d96783d13c6ebea275d971be8f9a0da7b19eac','dd458f32a8ac9f15fe9f77845c1705480ce0963a','{"package": "torch", "version": "2.7.1", "variant": "cpu", "wheel": {"filename": "torch-2.7.1-py3-none-any.whl", "url": "http://127.0.0.1:44551/files/torch-2.7.1-py3-none-any.whl", "version": "2.7.1", "sha256": "ef57b49a3bce1f7c3209a2a370d96783d13c6ebea275d971be8f9a0da7b19eac", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "reports_version": "2.7.1", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}');
INSERT INTO "build" VALUES('b5982d7396228e40864e59d40220343b','torch','2.8.0','cpu','0226bd0f4265b21690e944731d25bb51ff964f8309aec9aa0f0bb8b78616553c','0aaa3cea7451675ff270540e13308210d8fce9ab','{"package": "torch", "version": "2.8.0", "variant": "cpu", "wheel": {"filename": "torch-2.8.0-py3-none-any.whl", "url": "http://127.0.0.1:44551/files/torch-2.8.0-py3-none-any.whl", "version": "2.8.0", "sha256": "0226bd0f4265b21690e944731d25bb51ff964f8309aec9aa0f0bb8b78616553c", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "reports_version": "2.8.0", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}');
INSERT INTO "build" VALUES('ea92fc07a17fcaad94779cb847a8d3f4','torch','2.9.1','cpu','f4396598565eac3868c27ca96676b955e83573fe5f0eaa78cf038cee12199f83','02bdd3a8c83b702d0c5325373b1e75e5d41055cb','{"package": "torch", "version": "2.9.1", "variant": "cpu", "wheel": {"filename": "torch-2.9.1-py3-none-any.whl", "url": "http://127.0.0.1:44551/files/torch-2.9.1-py3-none-any.whl", "version": "2.9.1", "sha256": "f4396598565eac3868c27ca96676b955e83573fe5f0eaa78cf038cee12199f83", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "02bdd3a8c83b702d0c5325373b1e75e5d41055cb", "reports_version": "2.9.1", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}');
CREATE TABLE environment (
	id VARCHAR NOT NULL, 
	build_id VARCHAR NOT NULL, 
	contents JSON NOT NULL, 
	CONSTRAINT pk_environment PRIMARY KEY (id), 
	CONSTRAINT fk_environment_build_id FOREIGN KEY(build_id) REFERENCES build (id)
);
INSERT INTO "environment" VALUES('5fb28f6abaa9af0bc3ef1b1ab4bb7fe3','9a824ad9df908a042b3f91e92752caf8','{"build": {"package": "torch", "version": "2.7.1", "variant": "cpu", "wheel": {"filename": "torch-2.7.1-py3-none-any.whl", "url": "http://127.0.0.1:44551/files/torch-2.7.1-py3-none-any.whl", "version": "2.7.1", "sha256": "ef57b49a3bce1f7c3209a2a370d96783d13c6ebea275d971be8f9a0da7b19eac", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "dd458f32a8ac9f15fe9f77845c1705480ce0963a", "reports_version": "2.7.1", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}, "target": {"python_version": "3.11.7", "machine": "", "glibc": "", "context": ""}, "base": [{"name": "torch", "wheel": {"filename": "torch-2.7.1-py3-none-any.whl", "url": "http://127.0.0.1:44551/files/torch-2.7.1-py3-none-any.whl", "version": "2.7.1", "sha256": "ef57b49a3bce1f7c3209a2a370d96783d13c6ebea275d971be8f9a0da7b19eac", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}}], "layer": [], "asked_for": []}');
INSERT INTO "environment" VALUES('cbd16ccfff3c6201011fb611f253b01e','b5982d7396228e40864e59d40220343b','{"build": {"package": "torch", "version": "2.8.0", "variant": "cpu", "wheel": {"filename": "torch-2.8.0-py3-none-any.whl", "url": "http://127.0.0.1:44551/files/torch-2.8.0-py3-none-any.whl", "version": "2.8.0", "sha256": "0226bd0f4265b21690e944731d25bb51ff964f8309aec9aa0f0bb8b78616553c", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "0aaa3cea7451675ff270540e13308210d8fce9ab", "reports_version": "2.8.0", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}, "target": {"python_version": "3.11.7", "machine": "", "glibc": "", "context": ""}, "base": [{"name": "torch", "wheel": {"filename": "torch-2.8.0-py3-none-any.whl", "url": "http://127.0.0.1:44551/files/torch-2.8.0-py3-none-any.whl", "version": "2.8.0", "sha256": "0226bd0f4265b21690e944731d25bb51ff964f8309aec9aa0f0bb8b78616553c", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}}], "layer": [], "asked_for": []}');
INSERT INTO "environment" VALUES('1a5d8fbcb72d4da12536aef74a086bf2','ea92fc07a17fcaad94779cb847a8d3f4','{"build": {"package": "torch", "version": "2.9.1", "variant": "cpu", "wheel": {"filename": "torch-2.9.1-py3-none-any.whl", "url": "http://127.0.0.1:44551/files/torch-2.9.1-py3-none-any.whl", "version": "2.9.1", "sha256": "f4396598565eac3868c27ca96676b955e83573fe5f0eaa78cf038cee12199f83", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}, "commit": "02bdd3a8c83b702d0c5325373b1e75e5d41055cb", "reports_version": "2.9.1", "from_pytorch": false, "kind": "release", "top_level": ["torch"], "repository": null, "on": null}, "target": {"python_version": "3.11.7", "machine": "", "glibc": "", "context": ""}, "base": [{"name": "torch", "wheel": {"filename": "torch-2.9.1-py3-none-any.whl", "url": "http://127.0.0.1:44551/files/torch-2.9.1-py3-none-any.whl", "version": "2.9.1", "sha256": "f4396598565eac3868c27ca96676b955e83573fe5f0eaa78cf038cee12199f83", "size": 1035, "requires_python": null, "yanked": false, "uploaded": null, "commit": null}}], "layer": [], "asked_for": []}');
CREATE TABLE log (
	result_id CHAR(32) NOT NULL, 
	compressed BLOB NOT NULL, 
	CONSTRAINT pk_log PRIMARY KEY (result_id), 
	CONSTRAINT fk_log_result_id FOREIGN KEY(result_id) REFERENCES result (id)
);
INSERT INTO "log" VALUES('973ce90fa5f94640a0b38b773c422dbd',X'789C030000000001');
INSERT INTO "log" VALUES('87669662fa474ca3a160868629a96d8a',X'789C558C410E82301405F79CE2850D90A035E84602262EF404AE4D4AFDD186D292DF6FD0DB4B880B9DF5CC5C581BEAB4E9910F210A980C7981D1CEC1E928459D0067EB08A992615412D83C3A1BC9C86AFFB253B7AD366A0ADCAB3837B41EDF6909673DA12A613D9A21DC9E8E0EF305D031120B1633AF0AB42D7625B28983BF63E4D934922DE697EB2FC971C96DF027E6C035FEBAE4032E654160');
INSERT INTO "log" VALUES('c9de825e1e064e428e2413813e464984',X'789C558C410E82301405F79CE2850D90A04DC0151113177A02D726A5FE68A5B4E4F72BD1D34B880B9DF5CC9C581BEAB4E9910F210A980C7981D1CEC1E92845930047EB08A992615412D8DC3A1BC9C84A4C4DF7E7BB5653E05EC5B9A1F5F84A4B38EB095509EBB11DC2E5E168375F001D23B16031F3AA40DB6253229B38F82B469E4D23D9627E39FF92EC97DC067F600EDCE0AF4B3E6C4041D4');
INSERT INTO "log" VALUES('34b0b26ef968465ea2a2111c5629448d',X'789C558CC10A82401445F77EC5A58D0AD684088564D0A2BEA075304E0F1B1C67E4CD13E9EF136951677DCEB9B336D46AD3231B42143019F202A39D83D351F23A016ED611364A86514960F36A6D2423DB7898AA6E7F746A0EDCABB834B41BDF9B02CE7A4259C07A9C86F09C1C9D970BA0632416AC6656E6681A5405D29983EF30F2621A4957F3CBE397E4B2E636F82B73E01A7F5DF20130DE4166');
INSERT INTO "log" VALUES('1aeb9d4fc0cd4393b94559840e56fcbf',X'789C558CC10A82401445F77EC5C58D0AD680B5920C5AD417B42EC6E95183E38CBC7922F6F589B4A8B33EE75C591B6AB5E990F7210A980C7981D1CEC1E928459D0017EB08A9927E5012D8BC5A1BC9C8E63ECF32EEF45B4D813B159786B6C39C9670D613AA12D6E3D087C7E8E8B85C001D23B16035F3AA40D3605F229B38F827065E4C23D96A7EB9FD929CD6DC067F660E5CE3AF4B3E95614220');
INSERT INTO "log" VALUES('16e7f3ec98644d31b66d7d17affae9a5',X'789C030000000001');
CREATE TABLE project (
	name VARCHAR NOT NULL, 
	CONSTRAINT pk_project PRIMARY KEY (name)
);
INSERT INTO "project" VALUES('default');
CREATE TABLE repro (
	id VARCHAR NOT NULL, 
	project VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	CONSTRAINT pk_repro PRIMARY KEY (id), 
	CONSTRAINT fk_repro_project FOREIGN KEY(project) REFERENCES project (name), 
	CONSTRAINT uq_repro_project_name UNIQUE (project, name)
);
INSERT INTO "repro" VALUES('eaeb8e3b57b183632e4d6baf6217abae','default','scale');
CREATE TABLE repro_revision (
	repro_id VARCHAR NOT NULL, 
	revision_id VARCHAR NOT NULL, 
	first_seen DATETIME NOT NULL, 
	last_seen DATETIME NOT NULL, 
	CONSTRAINT pk_repro_revision PRIMARY KEY (repro_id, revision_id), 
	CONSTRAINT fk_repro_revision_repro_id FOREIGN KEY(repro_id) REFERENCES repro (id), 
	CONSTRAINT fk_repro_revision_revision_id FOREIGN KEY(revision_id) REFERENCES revision (id)
);
INSERT INTO "repro_revision" VALUES('eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','2026-12-27 11:26:54.541287','2026-12-27 11:27:16.325003');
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
	finished DATETIME NOT NULL, 
	CONSTRAINT pk_result PRIMARY KEY (id), 
	CONSTRAINT fk_result_build_id FOREIGN KEY(build_id) REFERENCES build (id), 
	CONSTRAINT fk_result_environment_id FOREIGN KEY(environment_id) REFERENCES environment (id), 
	CONSTRAINT fk_result_repro_id FOREIGN KEY(repro_id) REFERENCES repro (id), 
	CONSTRAINT fk_result_revision_id FOREIGN KEY(revision_id) REFERENCES revision (id)
);
INSERT INTO "result" VALUES('973ce90fa5f94640a0b38b773c422dbd','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','9a824ad9df908a042b3f91e92752caf8','5fb28f6abaa9af0bc3ef1b1ab4bb7fe3',NULL,'3.11','venv','cpu',300.0,'[]','[]','','pass','null',NULL,0.058,0,0,0,NULL,'2026-12-27 11:26:56.705261');
INSERT INTO "result" VALUES('87669662fa474ca3a160868629a96d8a','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','b5982d7396228e40864e59d40220343b','cbd16ccfff3c6201011fb611f253b01e',NULL,'3.11','venv','cpu',300.0,'[]','[]','','fail','{"kind": "exception", "chain": [{"type": "AssertionError", "message": "wrong product", "frames": [{"file": "scale.py", "line": 2, "function": "<module>", "code": "assert scale(2) == 4, ''wrong product''", "in_repro": true}], "link": "raised"}], "signal": null, "status": 1, "last_words": "", "stack": []}',NULL,0.093,0,0,0,NULL,'2026-12-27 11:26:58.792359');
INSERT INTO "result" VALUES('c9de825e1e064e428e2413813e464984','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','ea92fc07a17fcaad94779cb847a8d3f4','1a5d8fbcb72d4da12536aef74a086bf2',NULL,'3.11','venv','cpu',300.0,'[]','[]','','fail','{"kind": "exception", "chain": [{"type": "AssertionError", "message": "wrong product", "frames": [{"file": "scale.py", "line": 2, "function": "<module>", "code": "assert scale(2) == 4, ''wrong product''", "in_repro": true}], "link": "raised"}], "signal": null, "status": 1, "last_words": "", "stack": []}',NULL,0.158,0,0,0,NULL,'2026-12-27 11:27:01.042882');
INSERT INTO "result" VALUES('34b0b26ef968465ea2a2111c5629448d','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','b5982d7396228e40864e59d40220343b','cbd16ccfff3c6201011fb611f253b01e',NULL,'3.11','venv','cpu',300.0,'[]','["MODE"]','d0e6dc28655ccc7c1be7e15f8f6f5c33','fail','{"kind": "exception", "chain": [{"type": "AssertionError", "message": "wrong product", "frames": [{"file": "scale.py", "line": 2, "function": "<module>", "code": "assert scale(2) == 4, ''wrong product''", "in_repro": true}], "link": "raised"}], "signal": null, "status": 1, "last_words": "", "stack": []}',NULL,0.084,0,0,0,NULL,'2026-12-27 11:27:08.649102');
INSERT INTO "result" VALUES('1aeb9d4fc0cd4393b94559840e56fcbf','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','b5982d7396228e40864e59d40220343b','cbd16ccfff3c6201011fb611f253b01e',NULL,'3.11','venv','cpu',300.0,'[]','[]','','fail','{"kind": "exception", "chain": [{"type": "AssertionError", "message": "wrong product", "frames": [{"file": "scale.py", "line": 2, "function": "<module>", "code": "assert scale(2) == 4, ''wrong product''", "in_repro": true}], "link": "raised"}], "signal": null, "status": 1, "last_words": "", "stack": []}',NULL,0.113,0,0,0,NULL,'2026-12-27 11:27:17.945057');
INSERT INTO "result" VALUES('16e7f3ec98644d31b66d7d17affae9a5','eaeb8e3b57b183632e4d6baf6217abae','4b510a5e6ed11d3662402d1336cc7717','9a824ad9df908a042b3f91e92752caf8','5fb28f6abaa9af0bc3ef1b1ab4bb7fe3',NULL,'3.11','venv','cpu',300.0,'[]','[]','','pass','null',NULL,0.097,0,0,0,NULL,'2026-12-27 11:27:18.258356');
CREATE TABLE revision (
	id VARCHAR NOT NULL, 
	command JSON NOT NULL, 
	header JSON NOT NULL, 
	CONSTRAINT pk_revision PRIMARY KEY (id)
);
INSERT INTO "revision" VALUES('4b510a5e6ed11d3662402d1336cc7717','["python", "scale.py"]','{"dependencies": [], "requires-python": "", "tool": {"torchbisect": {"issue": null, "timeout": 300.0, "device": "any", "files": [], "env": {}, "network": false, "known-bad": [], "packages": {}}}}');
CREATE TABLE revision_file (
	revision_id VARCHAR NOT NULL, 
	path VARCHAR NOT NULL, 
	content BLOB NOT NULL, 
	CONSTRAINT pk_revision_file PRIMARY KEY (revision_id, path), 
	CONSTRAINT fk_revision_file_revision_id FOREIGN KEY(revision_id) REFERENCES revision (id)
);
INSERT INTO "revision_file" VALUES('4b510a5e6ed11d3662402d1336cc7717','scale.py',X'66726F6D20746F7263682E6F707320696D706F7274207363616C650A617373657274207363616C65283229203D3D20342C202777726F6E672070726F64756374270A');
CREATE INDEX ix_bisection_repro_id ON bisection (repro_id);
CREATE INDEX ix_result_repro_id_revision_id_build_id ON result (repro_id, revision_id, build_id);
COMMIT;
