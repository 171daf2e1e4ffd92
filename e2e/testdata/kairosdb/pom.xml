<!-- Names the server for tools/install, which copies it and its dependencies into .tools. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.github.casementdb</groupId>
  <artifactId>migration-test</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.kairosdb</groupId>
      <artifactId>kairosdb</artifactId>
      <version>1.3.0-1</version>
    </dependency>
    <!-- The server needs this, and its own pom leaves it out. -->
    <dependency>
      <groupId>com.sun.jersey.contribs</groupId>
      <artifactId>jersey-guice</artifactId>
      <version>1.19.4</version>
    </dependency>
  </dependencies>
</project>
