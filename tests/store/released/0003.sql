BEGIN TRANSACTION;
CREATE TABLE monitor_analyses (
	model TEXT NOT NULL, 
	windows JSON NOT NULL, 
	PRIMARY KEY (model)
);
INSERT INTO "monitor_analyses" VALUES('m','{"24h":{"areas":{"1":[[0,0.6,0.5],[1,1.0,null],[2,null,null]]},"curves":{"1":{"threshold":[0.9],"precision":[0.6],"recall":[1.0],"f1":[0.75]}},"rule_set":null,"error":null,"lag":0.0,"rows":50.0}}');
CREATE TABLE monitor_buckets (
	model TEXT NOT NULL, 
	axis TEXT NOT NULL, 
	minute INTEGER NOT NULL, 
	entries BLOB NOT NULL, 
	PRIMARY KEY (model, axis, minute)
);
INSERT INTO "monitor_buckets" VALUES('m','prediction',29539320,X'F8BBC201030000000000000000003440F8BBC201040000000000000000003E40F8BBC2010E0000000000000000003E40F8BBC201170000000000000000003440');
CREATE TABLE monitor_config (
	id INTEGER NOT NULL, 
	outline JSON NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "monitor_config" VALUES(1,'{"path":"CONFIG_PATH","models":["m"],"receivers":["webhook:hook"],"digest":"b57d33d49c7ab61a"}');
CREATE TABLE monitor_history (
	model TEXT NOT NULL, 
	evaluated_at DATETIME NOT NULL, 
	window_name TEXT NOT NULL, 
	landmark BOOLEAN NOT NULL, 
	threshold DOUBLE, 
	tp DOUBLE NOT NULL, 
	fp DOUBLE NOT NULL, 
	fn DOUBLE NOT NULL, 
	tn DOUBLE NOT NULL, 
	unlabeled BIGINT NOT NULL, 
	invalid BIGINT NOT NULL, 
	metrics JSON NOT NULL, 
	PRIMARY KEY (model, evaluated_at, window_name)
);
INSERT INTO "monitor_history" VALUES('m','2026-03-01 12:00:00.000000','24h',1,0.5,30.0,20.0,0.0,0.0,0,0,'{"start":"2026-02-28T12:00:00Z","end":"2026-03-01T12:00:00Z","precision":0.6,"recall":1.0,"f1":0.75,"accuracy":0.6,"fpr":1.0,"prevalence":0.6,"flag_rate":1.0,"flagged_per_day":50.0,"false_alarms_per_day":20.0,"label_coverage":1.0,"label_coverage_flagged":1.0,"label_coverage_unflagged":null,"average_precision":0.6,"roc_auc":0.5,"intervals":{"precision":[0.46181,0.72392],"recall":[0.88649,1.0],"f1":[0.63184,0.83985],"accuracy":[0.46181,0.72392],"fpr":[0.83887,1.0],"prevalence":[0.46181,0.72392],"flag_rate":[0.92865,1.0],"flagged_per_day":[37.92923,65.91223],"false_alarms_per_day":[12.94753,30.89393],"label_coverage":[0.92865,1.0],"label_coverage_flagged":[0.92865,1.0]},"provisional":false,"curves_at":"2026-03-01T12:00:00Z"}');
CREATE TABLE monitor_incidents (
	id TEXT NOT NULL, 
	model TEXT NOT NULL, 
	fired_at DATETIME NOT NULL, 
	resolved_at DATETIME, 
	alert JSON NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "monitor_incidents" VALUES('7eb5751985a0997e8f1c','m','2026-03-01 12:00:00.000000',NULL,'{"id":"7eb5751985a0997e8f1c","name":"ClassifierBelowFloor","severity":"warning","state":"firing","model":"m","metric":"precision","window":"24h","labels":{"metric":"precision","window":"24h"},"since":"2026-03-01T12:00:00Z","fired_at":"2026-03-01T12:00:00Z","met_since":null,"unjudged_since":null,"within_chance":false,"value":0.6,"interval":[0.4618143774758936,0.7239161026974346],"usual":null,"support":50,"counts":{"tp":30,"fp":20,"fn":0,"tn":0,"unlabeled":0,"invalid":0},"recent":null,"segments":[{"segment":"shop","value":"b","metric_value":0.0,"share":1.0}],"floor":0.7,"summary":"precision over 24h is 0.600 (0.462 to 0.724), under its floor of 0.7. 100% of the shortfall is in shop = b (0.000)."}');
CREATE TABLE monitor_models (
	name TEXT NOT NULL, 
	epoch BIGINT NOT NULL, 
	state JSON, 
	status JSON, 
	PRIMARY KEY (name)
);
INSERT INTO "monitor_models" VALUES('m',1,'{"cycle_at":"2026-03-01T12:00:00Z","failures":0,"landmark":{"hour":492324,"threshold":0.5,"at":"2026-03-01T12:00:00Z"},"told":{"incident":"classifier-monitor-38b743d9d0e94219","open_incident":null,"heard":{"webhook:hook":{"at":"2026-03-01T12:00:00Z","severities":["warning"]}}},"fingerprint":"e63d9d32352c5a5a336d9c17a2ef037379acba9b96a326ffda453adcfe66fe19","threshold":0.5,"counts":{"segment_values":[[0,"a"],[0,"b"]],"slice_changes":0,"emptied":{},"progress":{"prediction":{"counted":[29496240,29539440],"looked_at":"2026-03-01T12:00:00Z","audited":0,"full_audit_due":false,"unverified":null,"frontier":null,"streams":{"0":{"frontier":{"newest":29496240,"holds":[]},"by_minute":{"29539350":50}}},"extra_rows":0.0}},"survey":{"found":{"unreadable":{"predicted_at":0,"labeled_at":0},"newest_label":1772361000.0,"plain_until":{},"notation":"[(), ()] "},"at":"2026-03-01T12:00:00Z"},"side_reads":{"delays":{"found":{"skewed_flagged":false,"skewed":false,"maturity":30,"advised_maturity":null},"at":"2026-03-01T12:00:00Z"},"labels":{"found":{"any_is_real":true,"unmatched":[],"unknown_values":[]},"at":"2026-03-01T12:00:00Z","symptoms":{"may_lack_labels":false,"has_unknown_labels":false}},"repeats":{},"has_older_rows":false},"newest_label":1772361000.0,"assumed_after":null},"analyses":{"read_at":{"24h":"2026-03-01T12:00:00Z"},"slice_changes":0}}','{"evaluated_at":"2026-03-01T12:00:00Z","cycle_seconds":0.1861,"interval_seconds":60.0,"threshold":0.5,"newest_label_age_seconds":5400.0,"unreadable_times":{"predicted_at":0,"labeled_at":0},"notices":[],"notice_kinds":[],"main_window":"24h","floors":[{"labels":{"metric":"precision","window":"24h"},"min":0.7,"max":null,"verdicts":[{"value":null,"outcome":"breached","reason":null,"degraded":false}]}],"windows":{"24h":{"start":"2026-02-28T12:00:00Z","end":"2026-03-01T12:00:00Z","tp":30,"fp":20,"fn":0,"tn":0,"unlabeled":0,"invalid":0,"precision":0.6,"recall":1.0,"f1":0.75,"accuracy":0.6,"fpr":1.0,"prevalence":0.6,"flag_rate":1.0,"flagged_per_day":50.0,"false_alarms_per_day":20.0,"label_coverage":1.0,"label_coverage_flagged":1.0,"label_coverage_unflagged":null,"average_precision":0.6,"roc_auc":0.5,"intervals":{"precision":[0.4618143774758936,0.7239161026974346],"recall":[0.8864866068260312,1.0],"f1":[0.631837235413303,0.8398507346902943],"accuracy":[0.4618143774758936,0.7239161026974346],"fpr":[0.8388748419471808,1.0],"prevalence":[0.4618143774758936,0.7239161026974346],"flag_rate":[0.9286524008666412,1.0],"flagged_per_day":[37.92922691955516,65.91223186124871],"false_alarms_per_day":[12.94752609061464,30.89393271323798],"label_coverage":[0.9286524008666412,1.0],"label_coverage_flagged":[0.9286524008666412,1.0]},"provisional":false,"notices":[],"notice_kinds":[],"invalid_by_reason":{"decision":0,"threshold":0,"label":0,"weight":0},"curves_at":"2026-03-01T12:00:00Z","segments":{"shop":{"a":{"tp":30,"fp":0,"fn":0,"tn":0,"unlabeled":0,"invalid":0,"precision":1.0,"recall":1.0,"f1":1.0,"accuracy":1.0,"fpr":null,"prevalence":1.0,"flag_rate":1.0,"flagged_per_day":30.0,"false_alarms_per_day":0.0,"label_coverage":1.0,"label_coverage_flagged":1.0,"label_coverage_unflagged":null,"average_precision":1.0,"roc_auc":null,"intervals":{"precision":[0.8864866068260312,1.0],"recall":[0.8864866068260312,1.0],"f1":[0.93982814785791,1.0],"accuracy":[0.8864866068260312,1.0],"prevalence":[0.8864866068260312,1.0],"flag_rate":[0.8864866068260312,1.0],"flagged_per_day":[21.015090230594964,42.82636856557473],"false_alarms_per_day":[0.0,3.8414588192184453],"label_coverage":[0.8864866068260312,1.0],"label_coverage_flagged":[0.8864866068260312,1.0]},"provisional":false,"notices":[],"notice_kinds":[]},"b":{"tp":0,"fp":20,"fn":0,"tn":0,"unlabeled":0,"invalid":0,"precision":0.0,"recall":null,"f1":0.0,"accuracy":0.0,"fpr":1.0,"prevalence":0.0,"flag_rate":1.0,"flagged_per_day":20.0,"false_alarms_per_day":20.0,"label_coverage":1.0,"label_coverage_flagged":1.0,"label_coverage_unflagged":null,"average_precision":null,"roc_auc":null,"intervals":{"precision":[0.0,0.16112515805281938],"f1":[0.0,0.27753279986288926],"accuracy":[0.0,0.16112515805281938],"fpr":[0.8388748419471808,1.0],"prevalence":[0.0,0.16112515805281938],"flag_rate":[0.8388748419471808,1.0],"flagged_per_day":[12.94752609061464,30.89393271323798],"false_alarms_per_day":[12.94752609061464,30.89393271323798],"label_coverage":[0.8388748419471808,1.0],"label_coverage_flagged":[0.8388748419471808,1.0]},"provisional":false,"notices":[],"notice_kinds":[]}}},"classes":{},"rules":{}}},"signals":[{"alert":"ClassifierTrafficDropped","quantity":"predictions","source":null,"state":"no_verdict","value":null,"usual":null,"notice":"No verdict yet. It needs 9d of past rows to know what is usual, and lacks 9d."},{"alert":"ClassifierOutputShifted","quantity":"flag_rate","source":null,"state":"no_verdict","value":null,"usual":null,"notice":"No verdict yet. It needs 9d of past rows to know what is usual, and lacks 9d."},{"alert":"ClassifierOutputShifted","quantity":"invalid_rate","source":null,"state":"no_verdict","value":null,"usual":null,"notice":"No verdict yet. It needs 9d of past rows to know what is usual, and lacks 9d."},{"alert":"ClassifierLabelsStalled","quantity":"labels","source":"p","state":"no_verdict","value":null,"usual":null,"notice":"No verdict yet. It needs 9d of past rows to know what is usual, and lacks 9d."},{"alert":"ClassifierLabelsStalled","quantity":"flagged_labels","source":"p","state":"no_verdict","value":null,"usual":null,"notice":"No verdict yet. It needs 9d of past rows to know what is usual, and lacks 9d."},{"alert":"ClassifierLabelsStalled","quantity":"unflagged_labels","source":"p","state":"no_verdict","value":null,"usual":null,"notice":"No verdict yet. It needs 9d of past rows to know what is usual, and lacks 9d."}],"estimates":{"24h":{"start":"2026-02-28T12:00:00Z","end":"2026-03-01T12:00:00Z","label_coverage":1.0,"precision":null,"recall":null,"f1":null,"intervals":{},"notices":["There is no estimate yet. It takes 200 labeled rows, 20 of them positive, and the lookback has 50 and 30. If the table has older rows, set a longer `lookback`."],"notice_kinds":["few_settled_rows"],"segments":{"shop":{}},"classes":{}}},"error":null,"alerts":[{"id":"7eb5751985a0997e8f1c","name":"ClassifierBelowFloor","severity":"warning","state":"firing","model":"m","metric":"precision","window":"24h","labels":{"metric":"precision","window":"24h"},"since":"2026-03-01T12:00:00Z","fired_at":"2026-03-01T12:00:00Z","met_since":null,"unjudged_since":null,"within_chance":false,"value":0.6,"interval":[0.4618143774758936,0.7239161026974346],"usual":null,"support":50,"counts":{"tp":30,"fp":20,"fn":0,"tn":0,"unlabeled":0,"invalid":0},"recent":null,"segments":[{"segment":"shop","value":"b","metric_value":0.0,"share":1.0}],"floor":0.7,"summary":"precision over 24h is 0.600 (0.462 to 0.724), under its floor of 0.7. 100% of the shortfall is in shop = b (0.000)."}]}');
CREATE TABLE monitor_outbox (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	receiver TEXT NOT NULL, 
	peers JSON NOT NULL, 
	model TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	message JSON NOT NULL
, recipient TEXT DEFAULT '' NOT NULL, rejection TEXT);
INSERT INTO "monitor_outbox" VALUES(1,'webhook:hook','["webhook:hook"]','m','2026-03-01 12:00:00.000000','{"version":1,"id":"4028ed2cca86019d71ff","kind":"change","model":"m","incident":"classifier-monitor-38b743d9d0e94219","at":"2026-03-01T12:00:00Z","link":"http://127.0.0.1:9750/?model=m","firing":1,"severity":"warning","alerts":[{"id":"7eb5751985a0997e8f1c","name":"ClassifierBelowFloor","severity":"warning","state":"firing","model":"m","metric":"precision","window":"24h","labels":{"metric":"precision","window":"24h"},"since":"2026-03-01T12:00:00Z","fired_at":"2026-03-01T12:00:00Z","met_since":null,"unjudged_since":null,"within_chance":false,"value":0.6,"interval":[0.4618143774758936,0.7239161026974346],"usual":null,"support":50,"counts":{"tp":30,"fp":20,"fn":0,"tn":0,"unlabeled":0,"invalid":0},"recent":null,"segments":[{"segment":"shop","value":"b","metric_value":0.0,"share":1.0}],"floor":0.7,"summary":"precision over 24h is 0.600 (0.462 to 0.724), under its floor of 0.7. 100% of the shortfall is in shop = b (0.000)."}]}','',NULL);
CREATE TABLE monitor_present (
	model TEXT NOT NULL, 
	part TEXT NOT NULL, 
	hour INTEGER NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (model, part, hour)
);
INSERT INTO "monitor_present" VALUES('m','habits',0,X'82A5626567616ECE005A25B0A86C6174656E65737380');
INSERT INTO "monitor_present" VALUES('m','watched',0,X'86A96C6F6F6B65645F6174CE005A25B0A462696E7384A5656467657390AC636F617273655F656467657390A963686F73656E5F617400A4726F777300AE756E73636F7265645F686F7572739192CE01C2BBF8CE01C2BC34AD736C6963655F6368616E67657300A5666C6F7773810082A96C6F6F6B65645F6174C0AE6C6F6F6B65645F646565705F6174C0A86D656D6F7269657386AB70726564696374696F6E7384A66A7564676564CE005A25B0A8657069736F64657390A873696C656E63657390A5776F72737481CD5021C4500000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000A9666C61675F7261746584A66A7564676564CE005A25B0A8657069736F64657390A873696C656E63657390A5776F72737481CD5021C4500000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000AC696E76616C69645F7261746584A66A7564676564CE005A25B0A8657069736F64657390A873696C656E63657390A5776F72737481CD5021C4500000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000A86C6162656C73207084A66A756467656400A8657069736F64657390A873696C656E63657390A5776F72737480B0666C61676765645F6C6162656C73207084A66A756467656400A8657069736F64657390A873696C656E63657390A5776F72737480B2756E666C61676765645F6C6162656C73207084A66A756467656400A8657069736F64657390A873696C656E63657390A5776F72737480');
INSERT INTO "monitor_present" VALUES('m','learned',0,X'85A66C6573736F6E83AD736574746C65645F616674657200A664656C617973C0A76C6162656C6564929192CB0000000000000000CB00000000000000009192CB0000000000000000CB0000000000000000A26174CE01C2BC70A66C6162656C73CB4049000000000000A5656467657390A36C616700');
INSERT INTO "monitor_present" VALUES('m','traffic',492322,X'F8BBC201010000000000000000004940');
CREATE TABLE monitor_replicas (
	id TEXT NOT NULL, 
	models JSON NOT NULL, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE monitor_schema_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT monitor_schema_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "monitor_schema_version" VALUES('0003');
CREATE INDEX monitor_history_by_age ON monitor_history (landmark, evaluated_at);
CREATE INDEX monitor_incidents_by_model ON monitor_incidents (model, fired_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('monitor_outbox',1);
COMMIT;
