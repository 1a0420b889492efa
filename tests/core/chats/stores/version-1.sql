-- A store of version 1, as its release wrote it. Never change this file.
CREATE TABLE chats (
        id TEXT PRIMARY KEY, started REAL NOT NULL, updated REAL NOT NULL, context BLOB, ledger BLOB
    );
CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        written REAL NOT NULL, body TEXT NOT NULL
    );
CREATE INDEX messages_by_chat ON messages (chat);
CREATE VIRTUAL TABLE passages USING fts5(text, tokenize='porter unicode61');
CREATE TRIGGER forget AFTER DELETE ON messages
    BEGIN DELETE FROM passages WHERE rowid = old.id; END;
INSERT INTO chats (id, started, updated, context, ledger) VALUES ('0123456789ab', 1798283560.4668875, 1798283560.4674575, CAST('{"last":4,"messages":[{"role":"system","text":"Be brief."},{"role":"user","text":"time in Oslo?","attachment":"piped","definitions":[{"plugin":"clock","name":"now","alias":"now","description":"Tell the time.","parameters":{"properties":{}}}]},{"role":"assistant","calls":[{"plugin":"clock","name":"now","alias":"now","arguments":{"place":"Oslo"}}]},{"role":"tool","call":{"plugin":"clock","name":"now","alias":"now","arguments":{"place":"Oslo"}},"ok":true,"content":"14:05"},{"role":"assistant","text":"It is 14:05."}]}' AS BLOB), CAST('' AS BLOB));
INSERT INTO messages (id, chat, written, body) VALUES (1, '0123456789ab', 1798283560.4668875, '{"role":"user","text":"time in Oslo?","attachment":"piped","definitions":[{"plugin":"clock","name":"now","alias":"now","description":"Tell the time.","parameters":{"properties":{}}}]}');
INSERT INTO messages (id, chat, written, body) VALUES (2, '0123456789ab', 1798283560.4671805, '{"role":"assistant","calls":[{"plugin":"clock","name":"now","alias":"now","arguments":{"place":"Oslo"}}]}');
INSERT INTO messages (id, chat, written, body) VALUES (3, '0123456789ab', 1798283560.4673102, '{"role":"tool","call":{"plugin":"clock","name":"now","alias":"now","arguments":{"place":"Oslo"}},"ok":true,"content":"14:05"}');
INSERT INTO messages (id, chat, written, body) VALUES (4, '0123456789ab', 1798283560.4674575, '{"role":"assistant","text":"It is 14:05."}');
INSERT INTO passages (rowid, text) VALUES (1, 'time in Oslo?
piped');
INSERT INTO passages (rowid, text) VALUES (2, '');
INSERT INTO passages (rowid, text) VALUES (3, '14:05');
INSERT INTO passages (rowid, text) VALUES (4, 'It is 14:05.');
PRAGMA user_version = 1;
