BEGIN TRANSACTION;
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    submitted TEXT NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    verdicts TEXT NOT NULL,
    label TEXT CHECK (label IN ('spam', 'ham'))
);
INSERT INTO "messages" VALUES(1,'2027-01-01T05:01:03+00:00','tester','cheap pills','{"SVM": true}','spam');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('messages',1);
COMMIT;
PRAGMA application_id = 1398033220;
PRAGMA user_version = 1;
