<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="org.calc.CalcTest" time="0.005" tests="4" errors="1" skipped="1" failures="1">
  <testcase name="raises" classname="org.calc.CalcTest" time="0.001">
    <error type="java.lang.IllegalStateException">java.lang.IllegalStateException
</error>
  </testcase>
  <testcase name="adds" classname="org.calc.CalcTest" time="0"/>
  <testcase name="fails" classname="org.calc.CalcTest" time="0">
    <failure message="no" type="java.lang.AssertionError">java.lang.AssertionError: no
</failure>
  </testcase>
  <testcase name="later" classname="org.calc.CalcTest" time="0">
    <skipped/>
  </testcase>
</testsuite><?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="org.calc.NoSetUpTest" time="0.169" tests="1" errors="1" skipped="0" failures="0">
  <testcase name="org.calc.NoSetUpTest" classname="org.calc.NoSetUpTest" time="0.165">
    <error type="java.lang.Error">java.lang.Error
</error>
  </testcase>
</testsuite>