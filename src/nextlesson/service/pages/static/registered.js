(opener || parent).postMessage({ subject: "org.imsglobal.lti.close" }, "*");
