<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="org.calc.CalcTest" tests="4" skipped="1" failures="2" errors="0" timestamp="2026-12-31T00:59:06" time="0.006">
  <properties/>
  <testcase name="raises" classname="org.calc.CalcTest" time="0.001">
    <failure message="java.lang.IllegalStateException" type="java.lang.IllegalStateException">java.lang.IllegalStateException
</failure>
  </testcase>
  <testcase name="adds" classname="org.calc.CalcTest" time="0.0"/>
  <testcase name="fails" classname="org.calc.CalcTest" time="0.0">
    <failure message="java.lang.AssertionError: no" type="java.lang.AssertionError">java.lang.AssertionError: no
</failure>
  </testcase>
  <testcase name="later" classname="org.calc.CalcTest" time="0.0">
    <skipped/>
  </testcase>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="org.calc.NoSetUpTest" tests="1" skipped="0" failures="1" errors="0" timestamp="2026-12-31T00:59:06" time="0.001">
  <properties/>
  <testcase name="classMethod" classname="org.calc.NoSetUpTest" time="0.001">
    <failure message="java.lang.Error" type="java.lang.Error">java.lang.Error
</failure>
  </testcase>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
