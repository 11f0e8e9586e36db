-- A database as format 1 wrote it. Never edit or regenerate it: every later release must open it.
BEGIN TRANSACTION;
CREATE TABLE attempts (
    message_id BIGINT NOT NULL,
    number INTEGER NOT NULL,
    provider TEXT NOT NULL,
    started DOUBLE PRECISION NOT NULL,
    finished DOUBLE PRECISION,
    outcome TEXT,
    detail TEXT,
    PRIMARY KEY (message_id, number)
) WITHOUT ROWID;
INSERT INTO "attempts" VALUES(1,1,'main',1.79000000000265073775e+09,1.79000000001127862925e+09,'accepted','');
INSERT INTO "attempts" VALUES(2,1,'main',1.79000000001841449732e+09,1.79000000002108120922e+09,'conflict','Resend answered 409 (invalid_idempotent_request). It has seen this key with other content, which may have gone out. Look it up there. The provider said: "invalid_idempotent_request: That key came with another payload."');
INSERT INTO "attempts" VALUES(3,1,'main',1.79000000002477478982e+09,1.79000000002722716328e+09,'rejected','Resend answered 422. It refused this mail. Check the addresses and any attachment. The provider said: "validation_error: The `to` field is not valid."');
CREATE TABLE counters (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    shard INTEGER NOT NULL,
    value BIGINT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (kind, name, shard)
) WITHOUT ROWID
;
INSERT INTO "counters" VALUES('attempts','main accepted',0,1,1.79000000001127862925e+09);
INSERT INTO "counters" VALUES('attempts','main conflict',0,1,1.79000000002108120922e+09);
INSERT INTO "counters" VALUES('attempts','main rejected',0,1,1.79000000002722716328e+09);
INSERT INTO "counters" VALUES('day','2026-09-21 accepted',0,1,1.79000000001127862925e+09);
INSERT INTO "counters" VALUES('day','2026-09-21 failed',0,1,1.79000000002722716328e+09);
INSERT INTO "counters" VALUES('day','2026-09-21 unknown',0,1,1.79000000002108120922e+09);
INSERT INTO "counters" VALUES('deliveries','main bounced',0,1,1.79000000001453018192e+09);
INSERT INTO "counters" VALUES('events','app',0,6,1.79000000003395915034e+09);
INSERT INTO "counters" VALUES('latency','0.1',0,1,1.79000000001127862925e+09);
INSERT INTO "counters" VALUES('latency','milliseconds',0,9,1.79000000001127862925e+09);
INSERT INTO "counters" VALUES('state','accepted',0,1,1.79000000001127862925e+09);
INSERT INTO "counters" VALUES('state','failed',0,1,1.79000000002722716328e+09);
INSERT INTO "counters" VALUES('state','queued',0,2,1.79000000003202295304e+09);
INSERT INTO "counters" VALUES('state','sending',0,0,1.79000000002722716328e+09);
INSERT INTO "counters" VALUES('state','unknown',0,1,1.79000000002108120922e+09);
INSERT INTO "counters" VALUES('trouble','failed note rejected',0,1,1.79000000002722716328e+09);
INSERT INTO "counters" VALUES('trouble','unknown note conflict',0,1,1.79000000002108120922e+09);
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY,
    provider TEXT NOT NULL,
    event_id TEXT NOT NULL,
    provider_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    delivery TEXT,
    at DOUBLE PRECISION NOT NULL,
    message_id BIGINT,
    UNIQUE (provider, event_id)
);
INSERT INTO "deliveries" VALUES(1,'main','msg_c0422772206145928fc1e69f4a0c5046','5d701f78-ef01-4f04-8db3-c0dd83cd5e7a','email.bounced','bounced',1.79000000001453018192e+09,1);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    type TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    received DOUBLE PRECISION NOT NULL,
    object_id TEXT,
    replays INTEGER NOT NULL,
    kept INTEGER NOT NULL
);
INSERT INTO "events" VALUES(1,'app:sent','app','note',1.79000000000136542327e+09,1.79000000000265073775e+09,'sent',0,1);
INSERT INTO "events" VALUES(2,'app:unknown','app','note',1.79000000001657414436e+09,1.79000000001841449732e+09,'unknown',0,1);
INSERT INTO "events" VALUES(3,'app:failed','app','note',1.79000000002401828767e+09,1.79000000002477478982e+09,'failed',0,1);
INSERT INTO "events" VALUES(4,'app:queued','app','note',1.79000000002906513212e+09,1.79000000002964234357e+09,'queued',0,1);
INSERT INTO "events" VALUES(5,'app:waiting','app','note',1.79000000003132534029e+09,1.79000000003202295304e+09,'to cancel',0,1);
INSERT INTO "events" VALUES(6,'app:undo','app','undo',1.79000000003368401526e+09,1.79000000003395915034e+09,'undone',0,1);
CREATE TABLE flags (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "flags" VALUES('created','1790000000');
INSERT INTO "flags" VALUES('schema','1');
INSERT INTO "flags" VALUES('revision','{"digest": "ea72725b3a4cdd7eee90ff787acf7537", "reserved_until": 1798237953.6179612}');
CREATE TABLE gates (
    provider TEXT PRIMARY KEY,
    paused_until DOUBLE PRECISION NOT NULL,
    paused_total DOUBLE PRECISION NOT NULL,
    next_slot DOUBLE PRECISION NOT NULL,
    probe_at DOUBLE PRECISION,
    released_at DOUBLE PRECISION NOT NULL
) WITHOUT ROWID;
CREATE TABLE mentions (
    digest TEXT NOT NULL,
    role TEXT NOT NULL,
    event_id BIGINT NOT NULL,
    PRIMARY KEY (digest, role, event_id)
) WITHOUT ROWID;
INSERT INTO "mentions" VALUES('7afbb3347fb7252e533d58d99d72d910','',1);
INSERT INTO "mentions" VALUES('7afbb3347fb7252e533d58d99d72d910','awaits note',1);
INSERT INTO "mentions" VALUES('b23a6a8439c0dde5515893e7c90c1e32','',2);
INSERT INTO "mentions" VALUES('b23a6a8439c0dde5515893e7c90c1e32','awaits note',2);
INSERT INTO "mentions" VALUES('5d28a90f4498a81461efbaf6f628a19d','',3);
INSERT INTO "mentions" VALUES('5d28a90f4498a81461efbaf6f628a19d','awaits note',3);
INSERT INTO "mentions" VALUES('d36be6494248ee06ac18f38ea1119dfe','',4);
INSERT INTO "mentions" VALUES('d36be6494248ee06ac18f38ea1119dfe','awaits note',4);
INSERT INTO "mentions" VALUES('3e0c98639831f6789325cbed22f2c095','',5);
INSERT INTO "mentions" VALUES('3e0c98639831f6789325cbed22f2c095','awaits note',5);
INSERT INTO "mentions" VALUES('5d4391f62a35045ae3bfd5de07cf26b8','',6);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    origin TEXT NOT NULL,
    event_id BIGINT NOT NULL,
    route TEXT NOT NULL,
    event_created DOUBLE PRECISION NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    version INTEGER NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    recipient TEXT,
    address TEXT,
    priority INTEGER NOT NULL,
    order_key TEXT,
    sensitive INTEGER NOT NULL,
    resend_if_unknown INTEGER NOT NULL,
    resend_of BIGINT,
    not_before DOUBLE PRECISION NOT NULL,
    due_at DOUBLE PRECISION,
    expires_at DOUBLE PRECISION,
    cancelled TEXT,
    token TEXT,
    lane TEXT NOT NULL,
    provider TEXT NOT NULL,
    provider_type TEXT NOT NULL,
    provider_identity TEXT,
    template_revision TEXT,
    request_digest TEXT,
    generation INTEGER NOT NULL,
    correlation TEXT,
    attempts INTEGER NOT NULL,
    setbacks INTEGER NOT NULL,
    first_attempt_at DOUBLE PRECISION,
    give_up_from DOUBLE PRECISION,
    possibly_sent INTEGER NOT NULL,
    reported TEXT,
    provider_id TEXT,
    delivery TEXT
);
INSERT INTO "messages" VALUES(1,'note:sent','app:sent:note',1,'note',1.79000000000136542327e+09,1.79000000000265073775e+09,1.79000000001453018192e+09,3,'accepted','','','bounced@example.com','e19335cf67a7ba7ae5769a0f5eaaea34',0,NULL,0,0,NULL,1.79000000000265073775e+09,NULL,NULL,NULL,NULL,'main','main','resend','62ca20f0606998e2a15ced989b90a9fd','f23b6389af7e','632106bdbed4c1d1f835525f44e3bcf1',0,'2069a41d487a14b37da2d9386a18040e',1,0,1.79000000000265073775e+09,1.79000000000265073775e+09,0,NULL,'5d701f78-ef01-4f04-8db3-c0dd83cd5e7a','bounced');
INSERT INTO "messages" VALUES(2,'note:unknown','app:unknown:note',2,'note',1.79000000001657414436e+09,1.79000000001841449732e+09,1.79000000002108120922e+09,2,'unknown','conflict','Resend answered 409 (invalid_idempotent_request). It has seen this key with other content, which may have gone out. Look it up there. The provider said: "invalid_idempotent_request: That key came with another payload." It may have been sent. Check with the provider, then `resolve --sent` or `--not-sent`.','reader@example.com','d108b279434fe1d54ac0f1da63356460',0,NULL,0,0,NULL,1.79000000001841449732e+09,1.79000000102108120913e+09,NULL,NULL,NULL,'main','main','resend','62ca20f0606998e2a15ced989b90a9fd','f23b6389af7e','a6c903638640ff557baee9059eb6b5a8',0,'647c357e8f30cf1f077344287f9e2231',1,0,1.79000000001841449732e+09,1.79000000001841449732e+09,1,'unknown',NULL,NULL);
INSERT INTO "messages" VALUES(3,'note:failed','app:failed:note',3,'note',1.79000000002401828767e+09,1.79000000002477478982e+09,1.79000000002722716328e+09,2,'failed','rejected','Resend answered 422. It refused this mail. Check the addresses and any attachment. The provider said: "validation_error: The `to` field is not valid."','reader@example.com','d108b279434fe1d54ac0f1da63356460',0,NULL,0,0,NULL,1.79000000002477478982e+09,NULL,NULL,NULL,NULL,'main','main','resend','62ca20f0606998e2a15ced989b90a9fd','f23b6389af7e','a833567b99ac1ae085e2e61f4839d7f6',0,'2a28f388e05e450a6470e4d5d4c91019',1,1,1.79000000002477478982e+09,1.79000000002477478982e+09,0,'failed',NULL,NULL);
INSERT INTO "messages" VALUES(4,'note:queued','app:queued:note',4,'note',1.79000000002906513212e+09,1.79000000002964234357e+09,1.79000000002964234357e+09,1,'queued','scheduled','Scheduled for 2026-09-21T15:13:20Z.','reader@example.com','d108b279434fe1d54ac0f1da63356460',0,NULL,0,0,NULL,1790003600.0,1790003600.0,NULL,NULL,NULL,'main','main','resend',NULL,'f23b6389af7e','5ecf8dcd9a9f1ace0360dedd7eee6e05',0,'ef7ff1bd57c7789d15a91680586814e2',0,0,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO "messages" VALUES(5,'note:to cancel','app:waiting:note',5,'note',1.79000000003132534029e+09,1.79000000003202295304e+09,1.79000000003202295304e+09,1,'queued','scheduled','Scheduled for 2026-09-21T15:13:20Z.','reader@example.com','d108b279434fe1d54ac0f1da63356460',0,NULL,0,0,NULL,1790003600.0,1790003600.0,NULL,NULL,NULL,'main','main','resend',NULL,'f23b6389af7e','c08e5147a5369b2e05e2159ac685a9c6',0,'4a4d25002ca8039fa5fcb9f3fa60f50a',0,0,NULL,NULL,0,NULL,NULL,NULL);
CREATE TABLE notes (id INTEGER PRIMARY KEY, message_id BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, text TEXT NOT NULL);
INSERT INTO "notes" VALUES(1,2,1.79000000002108120922e+09,'Unknown (conflict). Resend answered 409 (invalid_idempotent_request). It has seen this key with other content, which may have gone out. Look it up there. The provider said: "invalid_idempotent_request: That key came with another payload." It may have been sent. Check with the provider, then `resolve --sent` or `--not-sent`.');
INSERT INTO "notes" VALUES(2,3,1.79000000002722716328e+09,'Failed (rejected). Resend answered 422. It refused this mail. Check the addresses and any attachment. The provider said: "validation_error: The `to` field is not valid."');
CREATE TABLE payloads (event_id INTEGER PRIMARY KEY, payload TEXT NOT NULL);
INSERT INTO "payloads" VALUES(1,'{"type":"note","timestamp":null,"data":{"id":"sent","email":"bounced@example.com","subject":"sent"}}');
INSERT INTO "payloads" VALUES(2,'{"type":"note","timestamp":null,"data":{"id":"unknown","email":"reader@example.com","subject":"unknown"}}');
INSERT INTO "payloads" VALUES(3,'{"type":"note","timestamp":null,"data":{"id":"failed","email":"reader@example.com","subject":"failed"}}');
INSERT INTO "payloads" VALUES(4,'{"type":"note","timestamp":null,"data":{"id":"queued","email":"reader@example.com","subject":"queued","later":1790003600}}');
INSERT INTO "payloads" VALUES(5,'{"type":"note","timestamp":null,"data":{"id":"to cancel","email":"reader@example.com","subject":"to cancel","later":1790003600}}');
INSERT INTO "payloads" VALUES(6,'{"type":"undo","timestamp":null,"data":{"id":"undone","email":"reader@example.com","subject":"undone"}}');
CREATE TABLE requests (message_id INTEGER PRIMARY KEY, request BLOB NOT NULL);
INSERT INTO "requests" VALUES(1,X'7B2266726F6D223A2241636D65203C68656C6C6F4061636D652E6578616D706C653E222C22746F223A5B22626F756E636564406578616D706C652E636F6D225D2C227375626A656374223A2273656E74222C2274657874223A2254657874206F662073656E745C6E222C2274616773223A5B7B226E616D65223A226272696467655F6964222C2276616C7565223A223230363961343164343837613134623337646132643933383661313830343065227D5D7D');
INSERT INTO "requests" VALUES(2,X'7B2266726F6D223A2241636D65203C68656C6C6F4061636D652E6578616D706C653E222C22746F223A5B22726561646572406578616D706C652E636F6D225D2C227375626A656374223A22756E6B6E6F776E222C2274657874223A2254657874206F6620756E6B6E6F776E5C6E222C2274616773223A5B7B226E616D65223A226272696467655F6964222C2276616C7565223A223634376333353765386633306366316630373733343432383766396532323331227D5D7D');
INSERT INTO "requests" VALUES(3,X'7B2266726F6D223A2241636D65203C68656C6C6F4061636D652E6578616D706C653E222C22746F223A5B22726561646572406578616D706C652E636F6D225D2C227375626A656374223A226661696C6564222C2274657874223A2254657874206F66206661696C65645C6E222C2274616773223A5B7B226E616D65223A226272696467655F6964222C2276616C7565223A223261323866333838653035653435306136343730653464356434633931303139227D5D7D');
INSERT INTO "requests" VALUES(4,X'7B2266726F6D223A2241636D65203C68656C6C6F4061636D652E6578616D706C653E222C22746F223A5B22726561646572406578616D706C652E636F6D225D2C227375626A656374223A22717565756564222C2274657874223A2254657874206F66207175657565645C6E222C2274616773223A5B7B226E616D65223A226272696467655F6964222C2276616C7565223A226566376666316264353763373738396431356139313638303538363831346532227D5D7D');
INSERT INTO "requests" VALUES(5,X'7B2266726F6D223A2241636D65203C68656C6C6F4061636D652E6578616D706C653E222C22746F223A5B22726561646572406578616D706C652E636F6D225D2C227375626A656374223A22746F2063616E63656C222C2274657874223A2254657874206F6620746F2063616E63656C5C6E222C2274616773223A5B7B226E616D65223A226272696467655F6964222C2276616C7565223A223461346432353030326361383033396661356663623966336661363066353061227D5D7D');
CREATE TABLE suppressions (
    address TEXT PRIMARY KEY,
    recipient TEXT,
    reason TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL
) WITHOUT ROWID;
INSERT INTO "suppressions" VALUES('e19335cf67a7ba7ae5769a0f5eaaea34','bounced@example.com','bounced',1.79000000001453018192e+09);
CREATE INDEX events_kept ON events (id) WHERE kept = 1;
CREATE INDEX mentions_by_event ON mentions (event_id);
CREATE INDEX messages_by_event ON messages (event_id);
CREATE INDEX messages_by_state ON messages (state, id);
CREATE INDEX messages_by_route ON messages (route, id);
CREATE INDEX messages_by_address ON messages (address, id) WHERE address IS NOT NULL;
CREATE INDEX messages_by_provider_id ON messages (provider_id) WHERE provider_id IS NOT NULL;
CREATE INDEX messages_without_receipt ON messages (correlation)
    WHERE provider_id IS NULL AND correlation IS NOT NULL;
CREATE INDEX messages_in_lanes ON messages (state, lane, priority, due_at) WHERE state = 'queued';
CREATE INDEX messages_by_age ON messages (state, not_before) WHERE state = 'queued';
CREATE INDEX messages_in_line ON messages (order_key, state, event_created, id)
    WHERE order_key IS NOT NULL AND due_at IS NOT NULL;
CREATE INDEX messages_in_doubt ON messages (state, due_at) WHERE state = 'unknown';
CREATE INDEX messages_expiring ON messages (state, expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX notes_by_message ON notes (message_id);
CREATE INDEX deliveries_by_message ON deliveries (message_id, at);
CREATE INDEX deliveries_by_provider_id ON deliveries (provider_id, message_id);
CREATE INDEX suppressions_by_time ON suppressions (at);
COMMIT;
