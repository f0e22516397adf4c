BEGIN TRANSACTION;
CREATE TABLE agents (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	life TEXT NOT NULL, 
	extra TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "agents" VALUES('b5ee20b2169a8c7d38a2dfd660cd1bb3','agent-1','bfd6133195127932.0b5641a2440d4755bf739e0d6cc1cedb','{"version":"0.2.0","slots":32,"queues":["default"],"draining":true,"labels":{"role":"web","os":"linux","name":"agent-1"},"capabilities":["apps","bucket","dataset_queries","env_files","may_start","ok_exit_codes","restart","shell","ship"],"heard_at":1799085363752700}');
CREATE TABLE arrivals (
	round INTEGER NOT NULL, 
	task TEXT NOT NULL, 
	"trigger" TEXT NOT NULL, 
	member TEXT NOT NULL, 
	live INTEGER NOT NULL, 
	newest_run INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (round, task, "trigger", member)
);
INSERT INTO "arrivals" VALUES(1,'','','first',0,2,'{"member":"first","happened":true,"at":1799085360446129,"made_at":1799085360446885,"due_at":1799085360420906,"details":{},"run_id":1,"chains":[1],"rounds":[1],"place":"dropped"}');
INSERT INTO "arrivals" VALUES(1,'joined','all','after:first',1,2,'{"member":"after:first","happened":true,"at":1799085360446129,"made_at":1799085360446885,"due_at":1799085360420906,"details":{"starters":["admin"],"first":"first"},"run_id":1,"chains":[1],"rounds":[1],"place":"held"}');
INSERT INTO "arrivals" VALUES(4611686018427387905,'sales/paired','all','event:a',1,9,'{"member":"event:a","happened":true,"at":1799085363625103,"made_at":1799085363625103,"due_at":1799085363625103,"details":{"params":{"REGION":"eu"}},"value":"eu","place":"held"}');
CREATE TABLE attachments (
	run_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (run_id, name)
);
INSERT INTO "attachments" VALUES(6,'items',X'5B2231222C2232225D');
INSERT INTO "attachments" VALUES(6,'done',X'7B2230223A2231227D');
CREATE TABLE attempts (
	run_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	token INTEGER NOT NULL, 
	status INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	started_at INTEGER NOT NULL, 
	finished_at INTEGER NOT NULL, 
	late_report TEXT NOT NULL, 
	PRIMARY KEY (run_id, number)
);
INSERT INTO "attempts" VALUES(2,1,8626333653272870331,5,'exited with code 3','agent-1',1799085360472452,1799085360482505,'');
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at INTEGER NOT NULL, 
	user TEXT NOT NULL, 
	project TEXT NOT NULL, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1799085360221131,'admin','default','set secret','key');
INSERT INTO "audit" VALUES(2,1799085360228682,'admin','','set user','ada: operator in default, sees shop [''north'']');
INSERT INTO "audit" VALUES(3,1799085360394174,'admin','default','apply','added secret task/joined/all/event, added calendar office, added queue later, added connection shop, added dataset orders, added trigger counted, added task first, added task broken, added task joined, added task watched, added task monthly');
INSERT INTO "audit" VALUES(4,1799085360420906,'admin','default','run','first as run 1');
INSERT INTO "audit" VALUES(5,1799085360472452,'admin','default','run','broken as run 2');
INSERT INTO "audit" VALUES(6,1799085361612766,'admin','default','submit','run 3');
INSERT INTO "audit" VALUES(7,1799085361623306,'admin','default','submit','run 4');
INSERT INTO "audit" VALUES(8,1799085361628061,'admin','default','pause','queue later');
INSERT INTO "audit" VALUES(9,1799085362263134,'admin','default','disable','monthly');
INSERT INTO "audit" VALUES(10,1799085362278040,'admin','','create token','0056f3b60b52 for user ada');
INSERT INTO "audit" VALUES(11,1799085362866164,'admin','sales','apply','added limit quota, added task first, added task split, added task total, added task paired, added task limited, added task signed [one]');
INSERT INTO "audit" VALUES(12,1799085363440719,'admin','sales','apply','changed task total (ship) [two]');
INSERT INTO "audit" VALUES(13,1799085363551912,'admin','sales','run','first as run 5');
INSERT INTO "audit" VALUES(14,1799085363625103,'admin','sales','fire','a');
INSERT INTO "audit" VALUES(15,1799085363630316,'admin','sales','run','limited as run 9');
INSERT INTO "audit" VALUES(16,1799085363648393,'admin','sales','run','signed as run 10');
INSERT INTO "audit" VALUES(17,1799085363654120,'admin','sales','run','signed as run 11');
INSERT INTO "audit" VALUES(18,1799085363657581,'admin','sales','approve','run 10');
INSERT INTO "audit" VALUES(19,1799085363671965,'admin','','create token','2df36231de36 for user ada, for 1 s');
INSERT INTO "audit" VALUES(20,1799085363675332,'admin','','create token','2fb86e91780a for user ada, for 3650 d');
CREATE TABLE call_keys (
	"key" TEXT NOT NULL, 
	created_at INTEGER NOT NULL, 
	answer TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "call_keys" VALUES('18f7a29a7420e4225aff37d77d7f8257
run default first',1799085360420906,'1');
INSERT INTO "call_keys" VALUES('18f7a29a77593c3f47efb74cfbf5e2ad
run default broken',1799085360472452,'2');
INSERT INTO "call_keys" VALUES('18f7a29abb767da976b1b76aa2eea669
submit default',1799085361612766,'3');
INSERT INTO "call_keys" VALUES('18f7a29abbf583df21c832357ce0bde3
submit default',1799085361623306,'4');
INSERT INTO "call_keys" VALUES('18f7a29b2eb682ae4c549aff76766e09
run sales first',1799085363551912,'5');
INSERT INTO "call_keys" VALUES('18f7a29b335b428990fa7b59bf494826
fire a [''sales'']',1799085363625103,'{"runs": [], "no_runs": [{"task": "paired", "reason": "its `all` still waited for the event b", "refused": false, "no_room": false}]}');
INSERT INTO "call_keys" VALUES('18f7a29b33b66b94a20807b5a7bfcf68
run sales limited',1799085363630316,'9');
INSERT INTO "call_keys" VALUES('18f7a29b34be6ad63d10c75ea360fbb9
run sales signed',1799085363648393,'10');
INSERT INTO "call_keys" VALUES('18f7a29b3517da13c4216539cac06fd5
run sales signed',1799085363654120,'11');
CREATE TABLE chain_notes (
	chain_id INTEGER NOT NULL, 
	task TEXT NOT NULL, 
	"trigger" TEXT NOT NULL, 
	run_id INTEGER NOT NULL, 
	refused INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	PRIMARY KEY (chain_id, task, "trigger")
);
CREATE TABLE commits (
	id INTEGER NOT NULL, 
	term INTEGER NOT NULL, 
	sequence INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "commits" VALUES(1,1,33);
CREATE TABLE decisions (
	id INTEGER NOT NULL, 
	task TEXT NOT NULL, 
	"trigger" TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	count INTEGER NOT NULL, 
	first_at INTEGER NOT NULL, 
	last_at INTEGER NOT NULL, 
	project TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "decisions" VALUES(1,'joined','all','partial','its `all` still waited for the event go',1,1799085360446885,1799085360446885,'default');
INSERT INTO "decisions" VALUES(2,'monthly','','off','the task was disabled by admin',1,1799085362263134,1799085362263134,'default');
INSERT INTO "decisions" VALUES(3,'sales/paired','all','partial','its `all` still waited for the event b',1,1799085363625103,1799085363625103,'sales');
CREATE TABLE definitions (
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	project TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	applied_by TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	suspended INTEGER NOT NULL, 
	body BLOB NOT NULL, 
	source TEXT NOT NULL, 
	edited INTEGER NOT NULL, 
	PRIMARY KEY (kind, name)
);
INSERT INTO "definitions" VALUES('calendar','office','default',1,'admin','',0,X'0A066F666669636512024445320708EE0F10051802','',0);
INSERT INTO "definitions" VALUES('queue','later','default',1,'admin','',0,X'0A056C617465721202080222046A6F6273','',0);
INSERT INTO "definitions" VALUES('connection','shop','default',1,'admin','',0,X'0A0473686F70121173716C6974653A2F2F2F73686F702E6462','',0);
INSERT INTO "definitions" VALUES('dataset','orders','default',1,'admin','',0,X'0A066F7264657273120473686F701A066F72646572732A026964520D4575726F70652F4265726C696E','',0);
INSERT INTO "definitions" VALUES('trigger','counted','default',1,'admin','',0,X'0A07636F756E7465644A221A0B0A0963617420636F756E749203020801B2030D4575726F70652F4265726C696E','',0);
INSERT INTO "definitions" VALUES('task','first','default',1,'admin','',0,X'0A05666972737412280A266563686F202224574F5244223B206563686F2037203E2022244F4E4355455F524553554C5422720D0A04574F5244120568656C6C6FCA010D4575726F70652F4265726C696E','',0);
INSERT INTO "definitions" VALUES('task','broken','default',1,'admin','',0,X'0A0662726F6B656E12080A066578697420338001018A01020801CA010D4575726F70652F4265726C696E','',0);
INSERT INTO "definitions" VALUES('task','joined','default',1,'admin','',0,X'0A066A6F696E656412310A2F746573742022244B455922203D20687573682D68757368202626206361742022244F4E4355455F5041594C4F414422620C0A034B4559120512036B6579A201056669727374CA010D4575726F70652F4265726C696ED20134422A0A072A0566697273740A1F3A1D0A02676F121712157461736B2F6A6F696E65642F616C6C2F6576656E745A06088090FBD309','',0);
INSERT INTO "definitions" VALUES('task','watched','default',1,'admin','',0,X'0A0777617463686564122B0A296563686F2022244F4E4355455F50524556494F55535F56414C554520244F4E4355455F56414C554522CA010D4575726F70652F4265726C696ED201095207636F756E746564','',0);
INSERT INTO "definitions" VALUES('task','monthly','default',1,'admin','',0,X'0A076D6F6E74686C792A1B0A066F72646572732A110A05737461746512080A06636C6F736564CA010D4575726F70652F4265726C696ED2011D221B4A0208126A0C0A0AFFFFFFFFFFFFFFFFFF018201066F6666696365','',0);
INSERT INTO "definitions" VALUES('limit','sales/quota','sales',1,'admin','',0,X'0A0571756F74611A0A08011206088086B096012208435553544F4D4552','sales.yaml',0);
INSERT INTO "definitions" VALUES('task','sales/first','sales',1,'admin','',0,X'0A056669727374121F0A1D6563686F205B312C20325D203E2022244F4E4355455F524553554C5422','sales.yaml',0);
INSERT INTO "definitions" VALUES('task','sales/split','sales',1,'admin','',0,X'0A0573706C697412420A407465737420244954454D203D2031207C7C2074657374202D65206D656E646564202626206563686F20244954454D203E2022244F4E4355455F524553554C5422D201072A05666972737482020712056669727374','sales.yaml',0);
INSERT INTO "definitions" VALUES('task','sales/total','sales',2,'admin','',0,X'0A05746F74616C120C0A0A2E2F746F74616C2E7368D201072A0573706C6974EA010E0A055041525453120573706C6974FA0100D2020D0A04726F6C6512050A037765629A0342124034363038653136616434366132336563316663386336343234333637663534393833386466313262393632353533383163333338353631633462356464336331','sales.yaml',0);
INSERT INTO "definitions" VALUES('task','sales/paired','sales',1,'admin','',0,X'0A06706169726564120E0A0C6563686F2024524547494F4E720A0A06524547494F4E1200D20120420E0A053A030A01610A053A030A01625A06088090FBD3097206524547494F4E','sales.yaml',0);
INSERT INTO "definitions" VALUES('task','sales/limited','sales',1,'admin','',0,X'0A076C696D6974656412060A0474727565980103C2020571756F74619203120A08435553544F4D45521206120178120179','sales.yaml',0);
INSERT INTO "definitions" VALUES('task','sales/signed','sales',1,'admin','',0,X'0A067369676E656412060A0474727565FA0100','sales.yaml',0);
CREATE TABLE joined_runs (
	run_id INTEGER NOT NULL, 
	chain_id INTEGER NOT NULL, 
	PRIMARY KEY (run_id, chain_id)
);
CREATE TABLE leadership (
	id INTEGER NOT NULL, 
	term INTEGER NOT NULL, 
	lease_ends_at INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "leadership" VALUES(1,0,0);
CREATE TABLE limit_starts (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	at INTEGER NOT NULL, 
	count INTEGER NOT NULL, 
	PRIMARY KEY (name, value, at)
);
INSERT INTO "limit_starts" VALUES('sales/quota','x',1799085363630316,1);
CREATE TABLE notices (
	id INTEGER NOT NULL, 
	created_at INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE oncue_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
INSERT INTO "oncue_version" VALUES('0002');
CREATE TABLE output (
	run_id INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (run_id, attempt, position)
);
INSERT INTO "output" VALUES(1,1,0,X'73617665640A');
CREATE TABLE queue_states (
	name TEXT NOT NULL, 
	state INTEGER NOT NULL, 
	until INTEGER NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "queue_states" VALUES('later',2,0);
CREATE TABLE revisions (
	task TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	at INTEGER NOT NULL, 
	project TEXT NOT NULL, 
	action TEXT NOT NULL, 
	user TEXT NOT NULL, 
	label TEXT NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (task, number)
);
INSERT INTO "revisions" VALUES('first',1,1799085360394174,'default','added','admin','',X'0A05666972737412280A266563686F202224574F5244223B206563686F2037203E2022244F4E4355455F524553554C5422720D0A04574F5244120568656C6C6FCA010D4575726F70652F4265726C696E');
INSERT INTO "revisions" VALUES('broken',1,1799085360394174,'default','added','admin','',X'0A0662726F6B656E12080A066578697420338001018A01020801CA010D4575726F70652F4265726C696E');
INSERT INTO "revisions" VALUES('joined',1,1799085360394174,'default','added','admin','',X'0A066A6F696E656412310A2F746573742022244B455922203D20687573682D68757368202626206361742022244F4E4355455F5041594C4F414422620C0A034B4559120512036B6579A201056669727374CA010D4575726F70652F4265726C696ED20134422A0A072A0566697273740A1F3A1D0A02676F121712157461736B2F6A6F696E65642F616C6C2F6576656E745A06088090FBD309');
INSERT INTO "revisions" VALUES('watched',1,1799085360394174,'default','added','admin','',X'0A0777617463686564122B0A296563686F2022244F4E4355455F50524556494F55535F56414C554520244F4E4355455F56414C554522CA010D4575726F70652F4265726C696ED201095207636F756E746564');
INSERT INTO "revisions" VALUES('monthly',1,1799085360394174,'default','added','admin','',X'0A076D6F6E74686C792A1B0A066F72646572732A110A05737461746512080A06636C6F736564CA010D4575726F70652F4265726C696ED2011D221B4A0208126A0C0A0AFFFFFFFFFFFFFFFFFF018201066F6666696365');
INSERT INTO "revisions" VALUES('sales/first',1,1799085362866164,'sales','added','admin','one',X'0A056669727374121F0A1D6563686F205B312C20325D203E2022244F4E4355455F524553554C5422');
INSERT INTO "revisions" VALUES('sales/split',1,1799085362866164,'sales','added','admin','one',X'0A0573706C697412420A407465737420244954454D203D2031207C7C2074657374202D65206D656E646564202626206563686F20244954454D203E2022244F4E4355455F524553554C5422D201072A05666972737482020712056669727374');
INSERT INTO "revisions" VALUES('sales/total',1,1799085362866164,'sales','added','admin','one',X'0A05746F74616C120C0A0A2E2F746F74616C2E7368D201072A0573706C6974EA010E0A055041525453120573706C6974FA0100D2020D0A04726F6C6512050A037765629A0342124065303632386637623831616338663661373763646335353164386663613066633733646432306438643638633165356362663263366333343138653030623036');
INSERT INTO "revisions" VALUES('sales/paired',1,1799085362866164,'sales','added','admin','one',X'0A06706169726564120E0A0C6563686F2024524547494F4E720A0A06524547494F4E1200D20120420E0A053A030A01610A053A030A01625A06088090FBD3097206524547494F4E');
INSERT INTO "revisions" VALUES('sales/limited',1,1799085362866164,'sales','added','admin','one',X'0A076C696D6974656412060A0474727565980103C2020571756F74619203120A08435553544F4D45521206120178120179');
INSERT INTO "revisions" VALUES('sales/signed',1,1799085362866164,'sales','added','admin','one',X'0A067369676E656412060A0474727565FA0100');
INSERT INTO "revisions" VALUES('sales/total',2,1799085363440719,'sales','changed','admin','two',X'0A05746F74616C120C0A0A2E2F746F74616C2E7368D201072A0573706C6974EA010E0A055041525453120573706C6974FA0100D2020D0A04726F6C6512050A037765629A0342124034363038653136616434366132336563316663386336343234333637663534393833386466313262393632353533383163333338353631633462356464336331');
CREATE TABLE run_params (
	run_id INTEGER NOT NULL, 
	digest INTEGER NOT NULL, 
	PRIMARY KEY (run_id, digest)
);
CREATE TABLE runs (
	id INTEGER NOT NULL, 
	status INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	agent_id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	token INTEGER NOT NULL, 
	started_at INTEGER NOT NULL, 
	finished_at INTEGER NOT NULL, 
	exit_code INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	result TEXT NOT NULL, 
	cpu_micros INTEGER NOT NULL, 
	peak_memory INTEGER NOT NULL, 
	revision INTEGER NOT NULL, 
	priority INTEGER NOT NULL, 
	not_before INTEGER NOT NULL, 
	due_at INTEGER NOT NULL, 
	details TEXT NOT NULL, 
	task TEXT NOT NULL, 
	title TEXT NOT NULL, 
	project TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	"trigger" TEXT NOT NULL, 
	run_as TEXT NOT NULL, 
	created_at INTEGER NOT NULL, 
	job TEXT NOT NULL, 
	chain_id INTEGER NOT NULL, 
	part_of INTEGER NOT NULL, 
	retried_by INTEGER NOT NULL, 
	dismissed_by TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES(1,3,1,'b5ee20b2169a8c7d38a2dfd660cd1bb3','agent-1',1470960169631877995,1799085360420906,1799085360446129,0,'','7',1003,19099648,1,5,0,1799085360420906,'{"starters":["admin"],"params":{"WORD":"saved"}}','first','first','default','default','manual','admin',1799085360420906,'',0,0,0,'');
INSERT INTO "runs" VALUES(2,5,2,'b5ee20b2169a8c7d38a2dfd660cd1bb3','agent-1',3815569503769072461,1799085361486604,1799085361563159,3,'exited with code 3','',1277,19099648,1,5,1799085361485416,1799085360472452,'','broken','broken','default','default','manual','admin',1799085360472452,'',0,0,0,'');
INSERT INTO "runs" VALUES(3,4,0,'','',0,0,0,-1,'','',0,0,0,2,0,1799085361612766,'{"title":"Kept"}','','Run of echo','default','default','submit','admin',1799085361612766,'EgsKCWVjaG8gaGVsZA==',0,0,0,'');
INSERT INTO "runs" VALUES(4,1,0,'','',0,0,0,-1,'','',0,0,0,5,32472144000000000,32472144000000000,'','','Run of s.sh','default','later','submit','admin',1799085361623306,'GgRzLnNoMgUKA2EgYkoFbGF0ZXI=',0,0,0,'');
INSERT INTO "runs" VALUES(5,3,1,'b5ee20b2169a8c7d38a2dfd660cd1bb3','agent-1',6036549692953743180,1799085363551912,1799085363565784,0,'','[1,2]',883,19099648,1,5,0,1799085363551912,'{"starters":["admin"]}','sales/first','first','sales','default','manual','admin',1799085363551912,'',0,0,0,'');
INSERT INTO "runs" VALUES(6,5,1,'','',0,1799085363566128,1799085363597767,-1,'1 of 2 parts did not complete: 2','',0,0,1,5,0,1799085363551912,'{"starters":["admin"],"first":"sales/first","parent":5,"parts":{"total":2,"variable":"ITEM","at_once":0,"stop_after":0,"completed":1,"failed":1,"cancelled":0}}','sales/split','split','sales','default','after','admin',1799085363566128,'',5,0,0,'');
INSERT INTO "runs" VALUES(7,3,1,'b5ee20b2169a8c7d38a2dfd660cd1bb3','agent-1',5501557328023537032,1799085363566128,1799085363593878,0,'','1',1115,19099648,1,5,0,1799085363551912,'{"part":0,"params":{"ITEM":"1"}}','sales/split','1','sales','default','after','admin',1799085363566128,'',5,6,0,'');
INSERT INTO "runs" VALUES(8,5,1,'b5ee20b2169a8c7d38a2dfd660cd1bb3','agent-1',5501557328023537031,1799085363566128,1799085363593902,1,'exited with code 1','',746,19099648,1,5,0,1799085363551912,'{"part":1,"params":{"ITEM":"2"},"lease":86400000000}','sales/split','2','sales','default','after','admin',1799085363566128,'',5,6,0,'');
INSERT INTO "runs" VALUES(9,3,1,'b5ee20b2169a8c7d38a2dfd660cd1bb3','agent-1',6499476960155109055,1799085363630316,1799085363641630,0,'','',797,19099648,1,5,0,1799085363630316,'{"params":{"CUSTOMER":"x"}}','sales/limited','limited','sales','default','manual','admin',1799085363630316,'',0,0,0,'');
INSERT INTO "runs" VALUES(10,3,1,'b5ee20b2169a8c7d38a2dfd660cd1bb3','agent-1',4450208249013090044,1799085363657581,1799085363662561,0,'','',714,19099648,1,5,0,1799085363648393,'{"starters":["admin"],"approval":{"by":"admin","at":1799085363657581,"comment":"Seen","rejected":false}}','sales/signed','signed','sales','default','manual','admin',1799085363648393,'',0,0,0,'');
INSERT INTO "runs" VALUES(11,4,0,'','',0,0,0,-1,'','',0,0,0,5,0,1799085363654120,'{"starters":["admin"],"approval":{}}','sales/signed','signed','sales','default','manual','admin',1799085363654120,'',0,0,0,'');
CREATE TABLE secrets (
	project TEXT NOT NULL, 
	name TEXT NOT NULL, 
	set_at INTEGER NOT NULL, 
	sealed BLOB NOT NULL, 
	PRIMARY KEY (project, name)
);
INSERT INTO "secrets" VALUES('default','key',1799085360221131,X'428208C24A0ED4765DAA19A656B11892D7573458F3639C0C0450498B7B4243885ACCFB9C18');
INSERT INTO "secrets" VALUES('default','task/joined/all/event',1799085360394174,X'9D92DCABAB2471B4D86DFADDA71D1D2044C653D30032368AB5122764D467CDF7C9B5016E1AFD0A');
CREATE TABLE settings (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "settings" VALUES('key_check','15a5d89e5a230fb58cf02f0746fd3b4c89f64ddfc7ae950e08b8c393583ad58d');
INSERT INTO "settings" VALUES('authority','08rgf6scRSXuFy+C1arwmQWmTL5969l/VeasMaXv36R1yXuwrw5cD7WXcg6p5YJzAVNvwn/H6fhMLe68SpmMCFMZKtox8OlqDwTXHqhoGrWgLvX2+Uw+509iOiBveJagYOYVsJUb1V8hJVKkPt+UMu4b4I8MrJ+gQ1D6+/V9G+GwBDbQcWjoiHJb4vJbyJ29Y+wfiMx3KkRDZDNrPqrCOnfyiQ57sPz9nSkw3mN7x7v5f8zqbq6FW4bkZibaVeh5ogNQ3AsvKIKmkTolWHlPsu75ZG7BfMSMipbRvc+iIt9PE4oRflSQq/cwExumOS9PyO28kPPNPBD/Vj1yzYdgs5EKOxvnjuR2dH5eRbUGmx1rd00PBLBCxZIlksEzyqnSNy7SXNeX4o5pA9M5I1qiUP1MyQnmKNNm4R2TA3bCRvMPY33OxrzZBZ7ipZi7/lCSWsmTlme6EqItnGo3yj/EiA62MA3rU2cSeeEh0lHYvENtcpjKpW5ScRoB5Ffw6kw7plyxi0lP8aiUv0SaqJwK1uh7HHCJK723hutJ6TMLdcEMpRRbQ+Hj+hcCfYMjug6G+RAsIqEfs1chEVTrOZndyofBQFipDDO5LV6RoL2s8TkYnmkpIcQti3jwy0Re3y3RnAwqgCGnid0de/O7Lu0ry21k//ZuFfDz4sRR4Pl00YIx3hzN6el2wiECBCqXszhVvkFtZCN1WVN+Se6zIPaxqbS76fsVcPmlUHLHTRUZj/BsbWfnXUkRZAKtd9ciUshDBQz5l2YjderUBrpZ04oIVIDdxOBmBsrJ9zznVXxYinOOPgblM8a0SGii1Zp5pMKe6JZRhq5v40SkgvqecRk8GawOhPG1RVJZ5WXMMP6IUvmI27bWhdzqa+7MPi0zggHQ6Lz7254ZZHfRedgCM6KDH1bvHvN2Gj5+AyqFRvnAaEH+YLI5rmem2sfYe1R2iLG6kfDg8ML/EuQ02jVJPzvtLKKMdy1n9H3KH4UtJ/thJpRAsMKZKRQz80ygViIEBCRNHvMnayXwgdyG9tjBZUb5ayRcABgSmyoV8OpRHiJ4Qhgx/eCF3rbOlgQP6EbHu1tybQ+KKI5Dg0x148QB2XP90OPKUlwxfak7JN0sL6fa8azz6i4amr7+dyB3D9Rh3URDIvMaB/XZ+OxpodjflEL9dFs747/y9o1j5CSgDM42okBPKYiJ0urHxNoy5KQ=');
INSERT INTO "settings" VALUES('admin_token_id','a001c4d606fa');
INSERT INTO "settings" VALUES('timezone','UTC');
INSERT INTO "settings" VALUES('next_id:audit','21');
INSERT INTO "settings" VALUES('next_id:runs','12');
INSERT INTO "settings" VALUES('next_id:watch_views','2');
INSERT INTO "settings" VALUES('next_id:decisions','4');
INSERT INTO "settings" VALUES('next_id:arrivals','2');
CREATE TABLE shipped (
	project TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (project, digest, position)
);
INSERT INTO "shipped" VALUES('sales','e73072184a5ec899a114474a1760db511b4498635df6534bb943036716e1822d',0,X'23212F62696E2F73680A6563686F206F6E652022245041525453220A');
INSERT INTO "shipped" VALUES('sales','e0628f7b81ac8f6a77cdc551d8fca0fc73dd20d8d68c1e5cbf2c6c3418e00b06',0,X'0A500A08746F74616C2E7368124065373330373231383461356563383939613131343437346131373630646235313162343439383633356466363533346262393433303336373136653138323264181C2001');
INSERT INTO "shipped" VALUES('sales','e0cb1f2cc3de8d363beb0b6fb4f17c9cc9c4019df1566800e48df39f0b33a48f',0,X'23212F62696E2F73680A6563686F2074776F2022245041525453220A');
INSERT INTO "shipped" VALUES('sales','4608e16ad46a23ec1fc8c6424367f549838df12b96255381c338561c4b5dd3c1',0,X'0A500A08746F74616C2E7368124065306362316632636333646538643336336265623062366662346631376339636339633430313964663135363638303065343864663339663062333361343866181C2001');
CREATE TABLE sign_ins (
	id TEXT NOT NULL, 
	token_id TEXT NOT NULL, 
	expires_at INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE task_states (
	name TEXT NOT NULL, 
	enabled INTEGER NOT NULL, 
	since INTEGER NOT NULL, 
	last_status INTEGER NOT NULL, 
	last_run_id INTEGER NOT NULL, 
	last_finished_at INTEGER NOT NULL, 
	last_success_at INTEGER NOT NULL, 
	extra TEXT NOT NULL, 
	latest_due INTEGER NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "task_states" VALUES('first',1,1799085360394174,3,1,1799085360446129,1799085360446129,'{"longest_run":60000000}',0);
INSERT INTO "task_states" VALUES('broken',1,1799085360394174,5,2,1799085361563159,0,'',0);
INSERT INTO "task_states" VALUES('joined',1,1799085360394174,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('watched',1,1799085360394174,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('monthly',0,1799085362263134,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('sales/first',1,1799085362866164,3,5,1799085363565784,1799085363565784,'{"longest_run":60000000}',0);
INSERT INTO "task_states" VALUES('sales/split',1,1799085362866164,5,6,1799085363597767,0,'{"longest_run":60000000}',1799085363551912);
INSERT INTO "task_states" VALUES('sales/total',1,1799085362866164,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('sales/paired',1,1799085362866164,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('sales/limited',1,1799085362866164,3,9,1799085363641630,1799085363641630,'{"longest_run":60000000}',0);
INSERT INTO "task_states" VALUES('sales/signed',1,1799085362866164,3,10,1799085363662561,1799085363662561,'{"longest_run":60000000}',0);
CREATE TABLE tokens (
	id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "tokens" VALUES('0056f3b60b52','f229653faa897077a3e61e7a60da40d9afb5dfec83ae9e37ae33520254e3e1f7',X'0A0C3030353666336236306235321A036164612A0C08B2BAEFD90610C09BCA8401');
INSERT INTO "tokens" VALUES('2df36231de36','d1b54b418c0f0d018068ee1a6167d8391ec086f6683867ec1e42389d6ceafe40',X'0A0C3264663336323331646533361A036164612A0C08B3BAEFD90610C8BEB5C002320C08B4BAEFD90610C8BEB5C002');
INSERT INTO "tokens" VALUES('2fb86e91780a','73e9793a6306ce5f8af2ec4231e4b60cc97b1cdc5b68c6acbdc4c047d4323014',X'0A0C3266623836653931373830611A036164612A0C08B3BAEFD90610A0FF82C202320C08B3C09FF00710A0FF82C202');
CREATE TABLE trigger_states (
	task TEXT NOT NULL, 
	name TEXT NOT NULL, 
	identity TEXT NOT NULL, 
	enabled INTEGER NOT NULL, 
	runs INTEGER NOT NULL, 
	cursor INTEGER NOT NULL, 
	streak INTEGER NOT NULL, 
	extra TEXT NOT NULL, 
	PRIMARY KEY (task, name)
);
INSERT INTO "trigger_states" VALUES('watched','counted','watch:0d22eb6c1daae83048ecfe97',1,0,0,0,'{"level":["number",41],"views":[{"id":1,"agent":"b5ee20b2169a8c7d38a2dfd660cd1bb3","checked_at":1799085360394174}],"last_view":1,"since":1799085360394174,"change":0,"done":"41"}');
INSERT INTO "trigger_states" VALUES('joined','all','all:ee6fa345accf110e7cfd8ee5',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('joined','all/after','after:first',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('joined','all/event','event:go',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('monthly','schedule','a3c27973863bafb042818bcd',1,0,1799085360394174,0,'');
INSERT INTO "trigger_states" VALUES('sales/split','after','after:first',1,1,0,0,'');
INSERT INTO "trigger_states" VALUES('sales/total','after','after:split',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('sales/paired','all','all:3971b1631e45a5accb16cfcc',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('sales/paired','all/event','event:a',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('sales/paired','all/event-2','event:b',1,0,0,0,'');
CREATE TABLE users (
	name TEXT NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "users" VALUES('ada',X'0A03616461120B0A0764656661756C7410021A0F0A0473686F7012070A056E6F727468');
CREATE TABLE watch_items (
	view_id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	version TEXT NOT NULL, 
	owed INTEGER NOT NULL, 
	PRIMARY KEY (view_id, digest)
);
CREATE INDEX revisions_deleted ON revisions (project) WHERE action = 'deleted';
CREATE INDEX runs_by_queue ON runs (queue, id);
CREATE INDEX runs_at_rest_by_queue ON runs (queue, status, id) WHERE (status + 0 = 3 OR status + 0 = 4 OR status + 0 = 5 OR status + 0 = 6 OR status + 0 = 7 OR status + 0 = 8);
CREATE INDEX runs_unmended ON runs (chain_id, id) WHERE (status + 0 = 5 OR status + 0 = 6 OR status + 0 = 7 OR status + 0 = 8) AND retried_by = 0 AND part_of = 0;
CREATE INDEX runs_by_task ON runs (task, id) WHERE part_of + 0 = 0;
CREATE INDEX runs_open_failures ON runs (project, id) WHERE (status + 0 = 5 OR status + 0 = 7) AND retried_by = 0 AND part_of = 0 AND dismissed_by = '';
CREATE INDEX runs_at_rest_by_task ON runs (task, status, id) WHERE (status + 0 = 3 OR status + 0 = 4 OR status + 0 = 5 OR status + 0 = 6 OR status + 0 = 7 OR status + 0 = 8) AND part_of + 0 = 0;
CREATE INDEX runs_by_task_and_queue ON runs (task, queue, id) WHERE part_of + 0 = 0;
CREATE INDEX runs_failed_in_backfills ON runs (id) WHERE (status + 0 = 5 OR status + 0 = 7) AND retried_by = 0 AND part_of = 0 AND dismissed_by = '' AND replace(details, '"backfill"', '') <> details;
CREATE INDEX runs_by_project ON runs (project, id);
CREATE INDEX runs_by_chain ON runs (chain_id, id) WHERE chain_id <> 0 AND part_of = 0;
CREATE INDEX runs_by_agent ON runs (agent, id) WHERE finished_at <> 0;
CREATE INDEX runs_unfinished ON runs (id) WHERE finished_at = 0;
CREATE INDEX runs_by_whole ON runs (part_of, id) WHERE part_of <> 0;
CREATE INDEX runs_parts_by_task ON runs (task, id) WHERE part_of + 0 <> 0;
CREATE INDEX runs_troubled ON runs (status, id) WHERE (status + 0 = 4 OR status + 0 = 5 OR status + 0 = 6 OR status + 0 = 7 OR status + 0 = 8);
CREATE INDEX joined_runs_by_chain ON joined_runs (chain_id, run_id);
CREATE INDEX chain_notes_refused ON chain_notes (chain_id) WHERE refused = 1;
CREATE INDEX arrivals_by_life ON arrivals (live, newest_run);
CREATE INDEX run_params_by_digest ON run_params (digest, run_id);
CREATE INDEX decisions_by_task ON decisions (task, id);
CREATE INDEX call_keys_by_age ON call_keys (created_at);
COMMIT;
